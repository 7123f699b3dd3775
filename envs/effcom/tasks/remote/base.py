"""What tasks made from someone's own MDP share."""

import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

from gymnasium import spaces
from jax import Array

from effcom import checks, symbols
from effcom.task import NO_LIMIT, Link
from effcom.tasks.control.remote_control import RemoteControl
from effcom.tasks.remote import codecs


class Remote(RemoteControl):
    """`source` has a `name`, a time `limit`, its spaces and their codecs, and says how it renders."""

    source: Any
    max_steps: int | None = None
    must_fit: bool = dataclasses.field(default=True, kw_only=True)

    partners: ClassVar[Mapping[str, str]] = {"controller": "obey"}

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check("must_fit", checks.flag)
        vars(self)["max_steps"] = self.source.limit if self.max_steps is None else self.max_steps
        if self.max_steps is not None:
            self.check("max_steps", checks.integer, 1, NO_LIMIT - 1)

    @property
    def state_fields(self) -> Mapping[str, spaces.Space]:
        return self.source.observations.fields

    @property
    def action(self) -> spaces.Space:
        return self.source.actions.layout.space

    @property
    def images(self) -> Mapping[str, tuple[int, ...]]:
        return self.source.observations.images

    @property
    def rendering(self) -> Mapping[str, Any]:
        return self.source.rendering

    def example(self) -> Any:
        return codecs.example(self.source.observation_space)

    def check_input(self, link: Link, space: spaces.Space) -> None:
        """A blind agent can do only what a message can name. A real needs a bit at least."""
        if self.must_fit and self.agent_sees == "nothing" and self.sends == "action" and symbols.is_finite(space):
            action = self.action
            needed = symbols.count(action) if symbols.is_finite(action) else 2 ** symbols.width(action)
            if symbols.count(space) < needed:
                raise ValueError(
                    f"an action in {action} does not fit the channel: it needs {needed:,} different messages, and "
                    f"{space} has {symbols.count(space):,}. Give the channel more uses, or pass must_fit=False"
                )

    def recipe(self) -> dict[str, Any] | None:
        own = super().recipe()
        if own is None or not self.source.portable:
            return None
        return {name: value for name, value in own.items() if name != "source"} | {"env": self.source.settings}


class Sight(NamedTuple):
    observation: Array  # f32: as `codecs.Observations` writes it
    context: Array  # f32: the value of a function in `agent_sees`, or empty


class Observed(Remote):
    """A remote task whose world has the fields of `Sight`. `track` makes metrics of keys of its `info`."""

    track: Any = dataclasses.field(default=(), kw_only=True)

    hidden: ClassVar = ("observation",)

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            kinds = dict(self.track)
        except TypeError, ValueError:
            raise ValueError(f'track maps keys of info to "total", "average" or "final", got {self.track!r}') from None
        vars(self)["track"] = tuple(
            (name, checks.choice("kind of metric", kind, ("total", "average", "final"))) for name, kind in kinds.items()
        )
        if clash := kinds.keys() & {"return", "task_return", "talk_cost", "uses", "energy", "truncated"}:
            raise ValueError(f"track cannot have {min(clash)!r}: the game uses that name")

    @property
    def metrics(self) -> Mapping[str, str]:  # type: ignore[override]
        return dict(self.track)

    def tracked(self, info: Mapping[str, Any]) -> list[Any]:
        return [info[checks.choice("key of info", name, info)] for name, _ in self.track]

    def look(self, world: Any) -> Mapping[str, Array]:
        return self.source.observations.read(world.observation)

    def context(self, world: Any) -> Array:
        return world.context
