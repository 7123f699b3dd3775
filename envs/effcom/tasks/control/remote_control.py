"""What all remote-control tasks share: a controller that sees an MDP, and an agent that acts on it."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array

from effcom import checks, symbols
from effcom.actions import concatenated
from effcom.task import Link, Task

CONTEXT = "context"  # the agent's field, where it sees chosen entries or a function's value


class RemoteControl(Task):
    """Subclasses define `state_fields`, `action`, `look`, `start` and `step`.

    `agent_sees` is "nothing", "everything", a list of field names or positions, or a function of the
    observation. `sends` is what a plain design would send: the "action", or the "state" that the agent lacks.
    """

    agent_sees: Any = dataclasses.field(default="nothing", kw_only=True)
    sends: str = dataclasses.field(default="action", kw_only=True)

    # The world's fields that `effcom.audit` varies. The agent may learn of them only through its context.
    hidden: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        self.check("sends", checks.choice, ("action", "state"))
        self.check("agent_sees", self._chosen)

    @property
    def state_fields(self) -> Mapping[str, spaces.Space]:
        """What the controller sees, by name: each a `Box` or a finite space."""
        raise NotImplementedError

    @property
    def action(self) -> spaces.Space:
        raise NotImplementedError

    def look(self, world: Any) -> Mapping[str, Array]:
        """The values of `state_fields`. Symbols are numbers here, and one-hot in an observation."""
        raise NotImplementedError

    def observation(self, world: Any) -> Any:
        """What a function in `agent_sees` gets."""
        return jnp.concatenate(list(self.see(world, "controller").values()))

    def example(self) -> Any:
        """Any `observation`, made without JAX. The function's value on it sets the size of the context."""
        box = concatenated(list(self.fields("controller").values()))
        return np.clip(np.float32(0.1), box.low, box.high)

    def context(self, world: Any) -> Array:
        """The value of a function in `agent_sees`."""
        return jnp.ravel(jnp.asarray(self.agent_sees(self.observation(world)), jnp.float32))

    def _chosen(self, name: str, sees: Any) -> Any:
        """ "nothing", "everything", a function, a tuple of field names, or a tuple of positions in the one field."""
        names = list(self.state_fields)
        if sees is None or callable(sees):
            return sees or "nothing"
        if isinstance(sees, str) and sees not in names:
            return checks.choice(name, sees, ["nothing", "everything", *names])
        picks = list(sees) if isinstance(sees, Iterable) and not isinstance(sees, str) else [sees]
        space = self.state_fields[names[0]]
        if len(names) == 1 and isinstance(space, spaces.Box) and not any(isinstance(p, str) for p in picks):
            last = symbols.width(space) - 1
            return tuple(sorted({checks.integer(f"a position in {name}", p, 0, last) for p in picks})) or "nothing"
        named = {
            checks.choice("field", pick, names)
            if isinstance(pick, str)
            else names[checks.integer(f"a position in {name}", pick, 0, len(names) - 1)]
            for pick in picks
        }
        return tuple(field for field in names if field in named) or "nothing"

    @property
    def shared(self) -> tuple[str, ...]:
        """The state fields that the agent sees whole."""
        if self.agent_sees == "everything":
            return tuple(self.state_fields)
        return tuple(p for p in self.agent_sees if isinstance(p, str)) if isinstance(self.agent_sees, tuple) else ()

    @property
    def positions(self) -> list[int]:
        """The entries of the one state field that the agent sees."""
        return [p for p in self.agent_sees if isinstance(p, int)] if isinstance(self.agent_sees, tuple) else []

    @functools.cached_property
    def _context_box(self) -> spaces.Box:
        if self.positions:
            (box,) = self.fields("controller").values()
            return spaces.Box(box.low[self.positions], box.high[self.positions])
        value = np.asarray(self.agent_sees(self.example()))
        if value.dtype.kind not in "biuf" or not value.size:
            raise ValueError(f"the function in agent_sees must return one or more numbers, got {value!r}")
        return spaces.Box(-np.inf, np.inf, (value.size,))

    @property
    def moves(self) -> Mapping[str, spaces.Space]:
        return {"agent": self.action}

    def fields(self, agent: str) -> Mapping[str, spaces.Box]:
        if agent == "agent" and (self.positions or callable(self.agent_sees)):
            return {CONTEXT: self._context_box}
        known = self.state_fields
        return {name: symbols.feature_space(known[name]) for name in (self.shared if agent == "agent" else known)}

    def see(self, world: Any, agent: str) -> Mapping[str, Array]:
        if agent == "agent" and callable(self.agent_sees):
            return {CONTEXT: self.context(world)}
        if agent == "agent" and self.positions:
            return {CONTEXT: next(iter(self.see(world, "controller").values()))[np.array(self.positions)]}
        known, values = self.state_fields, self.look(world)
        return {name: symbols.features(known[name], values[name]) for name in self.fields(agent)}

    @property
    def secrets(self) -> Mapping[str, Mapping[str, tuple[str, ...]]]:  # type: ignore[override]
        return {name: {agent: tuple(self.fields(agent)) for agent in self.agents} for name in self.hidden}

    @property
    def unshared(self) -> np.ndarray:
        """bool[features]: the part of what the controller sees that the agent does not."""
        fields = self.fields("controller")
        mask = np.concatenate([np.full(box.shape, name not in self.shared) for name, box in fields.items()])
        mask[self.positions] = False
        return mask

    def payload(self, link: Link) -> spaces.Space:
        if self.sends == "action":
            return self.action
        lacking = [space for name, space in self.state_fields.items() if name not in self.shared]
        if not self.unshared.any():
            raise checks.Unsupported('the agent sees everything, so sends="state" leaves nothing to send')
        if all(isinstance(space, spaces.Discrete) for space in lacking):
            sizes = [symbols.count(space) for space in lacking]
            return spaces.Discrete(sizes[0]) if len(sizes) == 1 else spaces.MultiDiscrete(sizes)
        box = concatenated(list(self.fields("controller").values()))
        return spaces.Box(box.low[self.unshared], box.high[self.unshared])
