"""Channels by name, and from the strings that are their reprs."""

from typing import Any

from effcom import checks, specs
from effcom.channels.base import Channel

KINDS: dict[str, type[Channel]] = {}


def register[Kind: type[Channel]](kind: Kind) -> Kind:
    """Make a channel class known to `parse`, under its `name`."""
    if KINDS.setdefault(kind.name, kind) is not kind:
        raise ValueError(f"a channel named {kind.name!r} is already registered")
    return kind


def parse(channel: str | Channel) -> Channel:
    """The channel that a string such as "bsc(n=7, p=0.1)" describes. A channel is returned as it is."""
    if isinstance(channel, Channel):
        return channel
    if not isinstance(channel, str):
        raise TypeError(f'a channel is a Channel or a string such as "bsc(n=7, p=0.1)", got {channel!r}')
    return _build(specs.parse(channel))


def _build(value: Any) -> Any:
    if not isinstance(value, specs.Spec):
        return value
    kind = KINDS[checks.choice("channel", value.name, KINDS)]
    return kind(*map(_build, value.args), **{name: _build(v) for name, v in value.settings.items()})
