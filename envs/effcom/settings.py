"""Immutable values that JAX can trace: the base of channels, tasks, policies and games."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, Self, dataclass_transform

import jax
import numpy as np

from effcom import checks


def traced(*, default: Any = dataclasses.MISSING) -> Any:
    """A field that holds numbers or arrays. Changing it never recompiles, and `vmap` can sweep it."""
    return dataclasses.field(default=default, metadata={"traced": True})


def fingerprint(tree: Any) -> tuple[Any, ...]:
    """A hashable value that is equal for pytrees of equal structure and contents."""
    leaves, structure = jax.tree.flatten(tree)
    return structure, *((a.shape, a.dtype, a.tobytes()) for a in map(np.asarray, leaves))


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(traced, dataclasses.field))
class _FrozenPytree:
    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True, eq=False, repr=False)(cls)
        fields = dataclasses.fields(cls)  # type: ignore[arg-type]
        dynamic = [field.name for field in fields if field.metadata.get("traced")]
        static = [field.name for field in fields if not field.metadata.get("traced")]
        initialise = cls.__init__

        @functools.wraps(initialise)
        def checked_init(self: Any, *args: Any, **settings: Any) -> None:
            checks.keywords(getattr(cls, "name", cls.__name__), settings, [f.name for f in fields if f.init])
            initialise(self, *args, **settings)

        def flatten(self: Any) -> tuple[list[Any], tuple[Any, ...]]:
            return [getattr(self, n) for n in dynamic], tuple(getattr(self, n) for n in static)

        def unflatten(constants: Any, children: Any) -> Any:
            # JAX rebuilds pytrees around placeholders, which validation would refuse.
            value = object.__new__(cls)
            vars(value).update(zip(static + dynamic, (*constants, *children), strict=True))
            return value

        cls.__init__ = checked_init  # type: ignore[method-assign]
        jax.tree_util.register_pytree_node(cls, flatten, unflatten)


class Settings(_FrozenPytree):
    """A frozen dataclass and a pytree. Fields are static, and must be hashable, unless marked `traced`."""

    def __post_init__(self) -> None:
        """Validate the fields, with `check`."""

    def check(self, name: str, rule: Callable[..., Any], *limits: Any) -> None:
        """Validate a field with a rule from `effcom.checks`, and keep its normal form."""
        vars(self)[name] = rule(name, getattr(self, name), *limits)

    @classmethod
    def setting_names(cls) -> list[str]:
        return [field.name for field in dataclasses.fields(cls) if field.init]

    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.setting_names()}

    def replace(self, **changes: Any) -> Self:
        return type(self)(**self.settings() | changes)

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and fingerprint(self) == fingerprint(other)

    def __hash__(self) -> int:
        return hash(fingerprint(self))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in self.settings().items())})"
