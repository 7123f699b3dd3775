"""A finite task as arrays, derived from its own rules, and a finite channel as a law over whole words."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array
from scipy import sparse

from effcom import symbols
from effcom.channels import Channel, Letters
from effcom.checks import Unsupported
from effcom.noise import Noise
from effcom.task import Task

MAX_TRANSITIONS = 2**27  # states x moves x chance events
MAX_WORDS = 2**21  # inputs or outputs of a channel in one slot


class Table(NamedTuple):
    """S states and A moves. Rows of `going_on` are pairs, numbered state * A + move."""

    worlds: Any
    start: np.ndarray  # f64[S]
    going_on: sparse.csr_array  # [S * A, S]: the chance of each next state with the episode not over
    reward: np.ndarray  # f64[S, A]
    metrics: dict[str, np.ndarray]  # f64[S, A] each
    contexts: np.ndarray  # i32[S]: states that look the same to the mover have the same number
    discount: float = 1.0  # for planning only, where waiting would otherwise be free

    @property
    def witnesses(self) -> Any:
        """A world for each context."""
        _, first = np.unique(self.contexts, return_index=True) if self.contexts.any() else (0, [0])
        return jax.tree.map(lambda leaf: leaf[first], self.worlds)

    def backup(self, values: np.ndarray) -> np.ndarray:
        """[S, A]: the value of each move, given the value of each next state."""
        return self.reward + (self.going_on @ (self.discount * values)).reshape(self.reward.shape)


def in_chunks(function: Callable[..., Any], chunk: int) -> Callable[..., Any]:
    """`vmap` over the first argument, a chunk at a time, with NumPy results."""
    compiled = jax.jit(lambda batch, *shared: jax.vmap(lambda item: function(item, *shared))(batch))

    def mapped(batch: Any, *shared: Any) -> Any:
        size = len(jax.tree.leaves(batch)[0])
        rows = max(1, min(chunk, size))
        # The last chunk wraps around, so that every call has one shape.
        parts = [
            jax.device_get(compiled(jax.tree.map(lambda leaf, taken=taken: leaf[taken % size], batch), *shared))
            for taken in np.arange(math.ceil(size / rows) * rows).reshape(-1, rows)
        ]
        return jax.tree.map(lambda *leaves: np.concatenate(leaves)[:size], *parts)

    return mapped


def parties(task: Task) -> tuple[str, str]:
    """The sender and the mover of a task in which one agent guides another."""
    links = task.links
    if len(task.agents) != 2 or len(links) != 1 or links[0].receivers != tuple(task.moves) or len(task.moves) != 1:
        raise Unsupported("it needs one sender that guides one mover over one link")
    return links[0].senders[0], links[0].receivers[0]


def check_task(task: Task) -> None:
    _, mover = parties(task)
    if task.host:
        raise Unsupported("the world moves outside JAX, so it has no table")
    if task.event_driven or task.links[0].gated or task.links[0].silence:
        raise Unsupported("a table needs slots of equal length and a link that sends in each")
    if not isinstance(task.moves[mover], spaces.Discrete):
        raise Unsupported(f"a table needs Discrete moves, got {task.moves[mover]}")
    _check_size(task.count(), symbols.count(task.moves[mover]), 1)


def _check_size(states: int, moves: int, events: int) -> None:
    if states * moves * events > MAX_TRANSITIONS:
        raise Unsupported(
            f"a table of {states:,} states x {moves} moves x {events} chance events is too large for memory: "
            f"the limit is {MAX_TRANSITIONS:,} entries, or {MAX_TRANSITIONS // (moves * events):,} such states"
        )


@functools.lru_cache(maxsize=2)
def tabulate(task: Task) -> Table:
    check_task(task)
    sender, mover = parties(task)
    listed = task.enumerate()
    if listed.listed is not None:
        following, chances, rewards, terminated = listed.listed
        going_on = _going_on(np.where(terminated, -1, following), chances)
        reward = (rewards * chances).sum(-1)
        return Table(listed.worlds, listed.start, going_on, reward, {}, _contexts(task, listed.worlds))
    uniforms, chances = listed.uniforms[listed.chances > 0], listed.chances[listed.chances > 0]
    states, moves, events = len(listed.start), symbols.count(task.moves[mover]), len(chances)
    _check_size(states, moves, events)

    def transition(world: Any, move: Array, uniform: Any) -> tuple[Any, ...]:
        # A task that reads its reports depends on the channel, so no table of it alone exists.
        outcome = task.step(world, {mover: move}, _NoReports(), Noise(uniform, jnp.zeros(0)))
        if outcome.truncated is not False or task.active(world, mover) is not True:
            raise Unsupported("a table needs a mover that is always active, and no time limit but max_steps")
        following = jnp.where(outcome.terminated, -1, task.index(task.see(outcome.world, sender)))
        metrics = {name: jnp.float32(outcome.metrics[name]) for name in task.metrics}
        return following.astype(jnp.int32), jnp.mean(jnp.float32(outcome.reward)), metrics

    over_moves = jax.vmap(jax.vmap(transition, (None, None, 0)), (None, 0, None))
    following, reward, metrics = in_chunks(
        lambda world: over_moves(world, jnp.arange(moves, dtype=jnp.int32), uniforms), 2**14
    )(listed.worlds)

    def expected(values: np.ndarray) -> np.ndarray:
        return np.einsum("sae,e->sa", values, chances)

    figures = expected(reward), jax.tree.map(expected, metrics)
    return Table(listed.worlds, listed.start, _going_on(following, chances), *figures, _contexts(task, listed.worlds))


def _going_on(following: np.ndarray, chances: np.ndarray) -> sparse.csr_array:
    """`following` is [states, moves, events], with -1 where the episode ends."""
    states, moves, events = following.shape
    chance, bounds = np.where(following < 0, 0, chances), np.arange(0, following.size + 1, events, dtype=np.int32)
    going_on = sparse.csr_array((chance.ravel(), following.clip(min=0).ravel(), bounds), (states * moves, states))
    going_on.eliminate_zeros()
    return going_on


def mover_view(task: Task, world: Any) -> Array:
    _, mover = parties(task)
    seen = task.see(world, mover)
    return jnp.concatenate([jnp.zeros(0, jnp.float32), *(jnp.ravel(seen[name]) for name in task.fields(mover))])


def _contexts(task: Task, worlds: Any) -> np.ndarray:
    states, width = task.count(), sum(map(symbols.width, task.fields(parties(task)[1]).values()))
    if not width:
        return np.zeros(states, np.int32)
    if states * width > MAX_TRANSITIONS // 2:
        raise Unsupported(f"a table allows {MAX_TRANSITIONS // 2:,} states x numbers that the mover sees at most")
    numbers: dict[bytes, int] = {}
    views = in_chunks(functools.partial(mover_view, task), 2**10)(worlds)
    return np.array([numbers.setdefault(view.tobytes(), len(numbers)) for view in views], np.int32)


class _NoReports(dict):
    def __missing__(self, link: str) -> None:
        raise Unsupported("a table needs dynamics and rewards that do not depend on the link's report")


class WordLaw(NamedTuple):
    """A memoryless channel over a whole slot. Its matrix, a Kronecker power, is never formed."""

    letters: Letters
    uses: int

    @staticmethod
    def of(channel: Channel) -> WordLaw:
        letters = channel.letters()
        if letters is None:
            raise Unsupported(f"{channel} does not have finitely many inputs and outputs")
        if "memory" in channel.traits:
            raise Unsupported(f"{channel} has memory")
        if channel.uses * math.log2(max(letters.matrix.shape)) > math.log2(MAX_WORDS):
            raise Unsupported(
                f"{channel} has {max(letters.matrix.shape)}**{channel.uses} words, too many for memory: "
                f"the limit is {MAX_WORDS:,}"
            )
        return WordLaw(letters, channel.uses)

    @property
    def inputs(self) -> int:
        return self.letters.matrix.shape[0] ** self.uses

    @property
    def outputs(self) -> int:
        return self.letters.matrix.shape[1] ** self.uses

    def expect(self, by_output: np.ndarray) -> np.ndarray:
        """[outputs, k] to [inputs, k]: the expectation given each input."""
        return self._apply(self.letters.matrix, by_output)

    def push(self, by_input: np.ndarray) -> np.ndarray:
        """[inputs, k] to [outputs, k]: where the weight on each input lands."""
        return self._apply(self.letters.matrix.T, by_input)

    def _apply(self, matrix: np.ndarray, values: np.ndarray) -> np.ndarray:
        rows, columns = matrix.shape
        for use in range(self.uses):
            values = matrix @ values.reshape(rows**use, columns, -1)
        return values.reshape(rows**self.uses, -1)

    def output(self, number: Array) -> Array:
        """The channel's output with this number."""
        word = symbols.word(spaces.MultiDiscrete([len(self.letters.shown)] * self.uses), number)
        return jnp.asarray(self.letters.shown, jnp.float32)[word].swapaxes(0, 1).ravel()
