"""Policies and teams. A policy gets its own observation, memory and noise, and nothing else."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array

from effcom import noise as variates
from effcom import symbols
from effcom.checks import Unsupported
from effcom.noise import Draws, Noise
from effcom.settings import Settings, traced


class Policy(Settings):
    """A pure, unbatched JAX function with its arrays as `traced` fields."""

    @property
    def draws(self) -> Draws:
        return Draws()

    @property
    def clocked(self) -> bool:
        """True if the memory is just an int32 count of the policy's turns, which exact evaluation allows."""
        return False

    @property
    def reads(self) -> Mapping[str, int] | None:
        """Optional, for solving chains: the only fields that it reads, each with the value past which all are alike."""
        return None

    def start(self) -> Any:
        """The memory at the start of an episode."""
        return ()

    def act(self, observation: Array, memory: Any, noise: Noise) -> tuple[Any, Any]:
        """An action in the agent's action space, and the new memory."""
        raise NotImplementedError

    def outcomes(self, observation: Array, memory: Any) -> tuple[Array, Array]:
        """The actions that `act` can give, along a leading axis, and their probabilities."""
        if self.draws != Draws():
            raise Unsupported(f"{type(self).__name__} uses noise but does not list its `outcomes`")
        action, _ = self.act(observation, memory, Noise(jnp.zeros(0), jnp.zeros(0)))
        return jnp.asarray(action)[None], jnp.ones(1)

    def after(self, observation: Array, memory: Any, action: Array) -> Any:
        """The memory once it has taken one of its `outcomes`. Define this if that depends on which."""
        return self.act(observation, memory, Noise(*(jnp.full(count, 0.5) for count in self.draws)))[1]

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"


class Reactive(Policy):
    """A plain JAX function from observation to action. A team wraps bare functions in this."""

    function: Callable[[Array], Any]

    def act(self, observation: Array, memory: Any, noise: Noise) -> tuple[Any, Any]:
        return self.function(observation), memory


class RandomSymbols(Policy):
    """Uniform over a finite space."""

    radices: tuple[int, ...]
    shape: tuple[int, ...]

    @property
    def draws(self) -> Draws:
        return Draws(uniform=1 if self._one_draw else len(self.radices))

    @property
    def _one_draw(self) -> bool:
        """A variate's leading bits are exactly uniform, so one serves a short word of bits."""
        return set(self.radices) == {2} and len(self.radices) <= 12

    def act(self, observation: Array, memory: Any, noise: Noise) -> tuple[Any, Any]:
        if self._one_draw:
            word = variates.below(noise.uniform[0], 2 ** len(self.radices))
            return (word >> np.arange(len(self.radices), dtype=np.int32) & 1).reshape(self.shape), memory
        return variates.below(noise.uniform, np.array(self.radices, np.int32)).reshape(self.shape), memory

    def outcomes(self, observation: Array, memory: Any) -> tuple[Array, Array]:
        space = spaces.MultiDiscrete(list(self.radices))
        count = symbols.count(space)
        return symbols.word(space, jnp.arange(count)).reshape(count, *self.shape), jnp.full(count, 1 / count)


class RandomReals(Policy):
    """Uniform over a box. `random_policy` puts a missing bound near zero, or near the other bound."""

    low: np.ndarray = traced()
    high: np.ndarray = traced()

    @property
    def draws(self) -> Draws:
        return Draws(uniform=self.low.size)

    def act(self, observation: Array, memory: Any, noise: Noise) -> tuple[Any, Any]:
        return self.low + (self.high - self.low) * noise.uniform.reshape(self.low.shape), memory


def random_policy(space: spaces.Space) -> Policy:
    if not isinstance(space, spaces.Box):
        return RandomSymbols(symbols.radices(space), symbols.shape(space))
    low = np.where(space.bounded_below, space.low, np.minimum(space.high, 1) - 2)
    return RandomReals(low, np.where(space.bounded_above, space.high, np.maximum(low, -1) + 2))


@jax.tree_util.register_pytree_node_class
class Team(Mapping[str, Policy]):
    """One policy for each agent.

    `note` says how the team was found ("proved", "best found", "greedy", ...) and goes into its scores.
    `signatures` holds `game.signature(agent)` of the game that it was made for, so that another can refuse it.
    `states` does the same for a plan that lists a finite task's states.
    """

    def __init__(
        self,
        policies: Mapping[str, Policy | Callable[[Array], Any]],
        note: str = "",
        signatures: Mapping[str, str] | None = None,
        states: int | None = None,
    ) -> None:
        for agent, policy in policies.items():
            if not isinstance(policy, Policy) and not callable(policy):
                raise TypeError(f"the policy of {agent!r} must be an effcom.Policy or a function, got {policy!r}")
        self._policies = {a: p if isinstance(p, Policy) else Reactive(p) for a, p in policies.items()}
        self.note = note
        self.signatures = dict(signatures or {})
        self.states = states

    def __getitem__(self, agent: str) -> Policy:
        return self._policies[agent]

    def __iter__(self) -> Iterator[str]:
        return iter(self._policies)

    def __len__(self) -> int:
        return len(self._policies)

    def __repr__(self) -> str:
        return f"Team({self._policies})"

    def tree_flatten(self) -> tuple[tuple[Any], None]:
        return (self._policies,), None

    @classmethod
    def tree_unflatten(cls, _: None, children: tuple[Any]) -> Team:
        team = Team({})
        (team._policies,) = children
        return team
