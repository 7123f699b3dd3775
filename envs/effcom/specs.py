"""Reads strings such as "bsc(n=7, p=0.1)". They are parsed, never evaluated."""

import ast
import re
from typing import Any, NamedTuple

MAX_LENGTH = 100_000
_CALL = re.compile(r"\s*([A-Za-z][\w-]*)\s*(\(.*\))?\s*", re.DOTALL)
_WORDS = {"true": True, "false": False, "none": None}


class Spec(NamedTuple):
    name: str
    args: tuple[Any, ...]
    settings: dict[str, Any]


def parse(text: str) -> Spec:
    """A name with optional arguments: numbers, words, strings, lists or other specs."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"a spec may have {MAX_LENGTH:,} characters at most, got {len(text):,}")
    match = _CALL.fullmatch(text)
    try:
        if match is None:
            raise ValueError("expected name(setting=value, ...)")
        call = _value(ast.parse("f" + (match[2] or "()"), mode="eval").body)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        reason = error.msg if isinstance(error, SyntaxError) else str(error) or "it is nested too deeply"
        raise ValueError(f"cannot read {text[:200]!r}: {reason}") from None
    return Spec(match[1], call.args, call.settings)


def literal(text: str) -> Any:
    """One value as typed on a command line. What is not a number, flag or list stays text."""
    try:
        (value,) = parse(f"f({text})").args
    except ValueError:
        return text
    return text if isinstance(value, Spec) else value


def _value(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value):
            return value
        case ast.UnaryOp(ast.USub() | ast.UAdd(), ast.Constant(int() | float())):
            return ast.literal_eval(node)
        case ast.Name(word):
            return _WORDS.get(word.lower(), word)
        case ast.List(items) | ast.Tuple(items):
            return tuple(map(_value, items))
        case ast.Call(ast.Name(name), args, keywords):
            settings = {k.arg: _value(k.value) for k in keywords if k.arg is not None}
            if len(settings) < len(keywords):
                raise ValueError("each setting must be named once")
            return Spec(name, tuple(map(_value, args)), settings)
    raise ValueError("values must be numbers, words, strings or lists, not expressions")
