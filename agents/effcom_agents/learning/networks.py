"""A small network as a policy: the form in which every learner returns and saves its agents."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array
from jax.scipy.special import ndtri

from effcom import symbols
from effcom.checks import Unsupported
from effcom.game import Game
from effcom.noise import Draws, Noise
from effcom.settings import Settings, traced
from effcom.teams import Policy

Layers = list[tuple[Any, Any]]  # weights [in, out] and biases [out]
_MOST_OUTCOMES = 2**21
_INPUT_SPAN = 3.0
LAST_GAIN = 0.1  # small last weights, so that policies start near uniform
# Gaussian policies start with this spread and never pass it. Actions are clipped, so more would be free,
# and the entropy bonus would raise it until it drowned the signal.
WIDEST_LOG_STD = -0.5


def new_layers(generator: np.random.Generator, sizes: Sequence[int]) -> Layers:
    gains = [1.0] * (len(sizes) - 2) + [LAST_GAIN]
    return [
        (gain / math.sqrt(shape[0]) * generator.standard_normal(shape, np.float32), np.zeros(shape[1], np.float32))
        for gain, shape in zip(gains, itertools.pairwise(sizes), strict=True)
    ]


def forward(layers: Layers, inputs: Array) -> Array:
    """tanh between layers, none after the last."""
    for weights, biases in layers[:-1]:
        inputs = jnp.tanh(inputs @ weights + biases)
    return inputs @ layers[-1][0] + layers[-1][1]


def input_scaling(game: Game, agents: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """A shift and a scale for these agents' observations, end to end."""
    boxes = [source.box for agent in agents for field in game.wiring.sources[agent].values() for source in field]
    return tuple(np.concatenate(parts, axis=None) for parts in zip(*map(_scaling, boxes), strict=True))  # type: ignore[return-value]


def _scaling(space: spaces.Box) -> tuple[np.ndarray, np.ndarray]:
    """Bounded inputs are centred, and unbounded ones pass as they are."""
    if isinstance(space, symbols.OneHot):
        # Centred, all its zeros would push the same way, and drown the one entry that tells anything.
        return space.low, space.high * np.float32(2 * _INPUT_SPAN)
    bounded = symbols.bounded(space) & (space.low < space.high)
    low, high = np.where(bounded, space.low, -_INPUT_SPAN), np.where(bounded, space.high, _INPUT_SPAN)
    return ((low + high) / 2).astype(np.float32), (2 * _INPUT_SPAN / (high - low)).astype(np.float32)


class Head(Settings):
    """The distribution of an action given a network's outputs, which may have leading batch axes.

    "bits" are independent with one logit each, "symbols" have a softmax each, and "reals" are Gaussian.
    """

    kind: str
    sizes: tuple[int, ...]  # outputs for each symbol
    shape: tuple[int, ...]

    @staticmethod
    def of(space: spaces.Space) -> Head:
        if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
            return Head("symbols", symbols.radices(space), symbols.shape(space))
        kind = "bits" if isinstance(space, spaces.MultiBinary) else "reals"
        return Head(kind, (1,) * symbols.width(space), symbols.shape(space))

    def _logs(self, outputs: Array) -> list[Array]:
        return [jax.nn.log_softmax(part) for part in jnp.split(outputs, np.cumsum(self.sizes)[:-1], axis=-1)]

    def mode(self, outputs: Array) -> Array:
        if self.kind == "symbols":
            return jnp.stack([logs.argmax().astype(jnp.int32) for logs in self._logs(outputs)]).reshape(self.shape)
        return (outputs if self.kind == "reals" else (outputs > 0).astype(jnp.int8)).reshape(self.shape)

    def sample(self, outputs: Array, log_std: Array, uniform: Array) -> Array:
        if self.kind == "reals":
            return (outputs + jnp.exp(log_std) * ndtri(uniform)).reshape(self.shape)
        if self.kind == "bits":
            return (uniform < jax.nn.sigmoid(outputs)).astype(jnp.int8).reshape(self.shape)
        sums = [jnp.exp(logs) @ np.triu(np.ones((len(logs),) * 2, np.float32)) for logs in self._logs(outputs)]
        picks = [(total[:-1] < u * total[-1]).sum(dtype=jnp.int32) for total, u in zip(sums, uniform, strict=True)]
        return jnp.stack(picks).reshape(self.shape)

    def assess(self, outputs: Array, log_std: Array, action: Array) -> tuple[Array, Array]:
        """The action's log-probability, and the distribution's entropy."""
        action = action.reshape(*outputs.shape[:-1], len(self.sizes))
        if self.kind == "reals":
            scale = (log_std + math.log(2 * math.pi) / 2).sum()
            log_chance = -(((action - outputs) * jnp.exp(-log_std)) ** 2).sum(-1) / 2 - scale
            return log_chance, jnp.broadcast_to(scale + len(self.sizes) / 2, log_chance.shape)
        if self.kind == "bits":
            total = jax.nn.softplus(outputs)
            return (action * outputs - total).sum(-1), (total - jax.nn.sigmoid(outputs) * outputs).sum(-1)
        logs = jnp.concatenate(self._logs(outputs), axis=-1)
        values = np.concatenate([np.arange(size, dtype=np.int32) for size in self.sizes])
        chosen = (action if len(self.sizes) == 1 else jnp.repeat(action, np.array(self.sizes), axis=-1)) == values
        return jnp.where(chosen, logs, 0).sum(-1), -(jnp.exp(logs) * logs).sum(-1)

    def variety(self, outputs: Array) -> Array:
        """The mean log of how often each symbol is chosen in a batch. It plunges as one falls out of use."""
        if self.kind != "symbols":
            return jnp.float32(0)
        return sum((jnp.log(jnp.exp(logs).mean(0) + 1e-6).mean() for logs in self._logs(outputs)), jnp.float32(0))


class Network(Policy):
    layers: Layers = traced()
    log_std: Any = traced()  # f32[reals], or empty
    head: Head
    greedy: bool = False

    @property
    def draws(self) -> Draws:
        return Draws(uniform=0 if self.greedy else len(self.head.sizes))

    def act(self, observation: Array, memory: Any, noise: Noise) -> tuple[Any, Any]:
        outputs = forward(self.layers, observation)
        action = self.head.mode(outputs) if self.greedy else self.head.sample(outputs, self.log_std, noise.uniform)
        # A diverged network must be refused as invalid, not scored as if it always chose 0.
        return jnp.where(jnp.isfinite(outputs).all(), action, jnp.nan if self.head.kind == "reals" else -1), memory

    def outcomes(self, observation: Array, memory: Any) -> tuple[Array, Array]:
        if self.greedy:
            return super().outcomes(observation, memory)
        space = spaces.MultiDiscrete([max(size, 2) if self.head.kind == "bits" else size for size in self.head.sizes])
        if self.head.kind == "reals" or symbols.count(space) > _MOST_OUTCOMES:
            raise Unsupported("no exact evaluation: a sampled policy has too many actions to list")
        actions, outputs = (
            symbols.word(space, jnp.arange(symbols.count(space))),
            forward(self.layers, observation),
        )
        log_chances, _ = jax.vmap(lambda action: self.head.assess(outputs, self.log_std, action))(actions)
        return actions.reshape(-1, *self.head.shape), jnp.exp(log_chances)


def absorb_scaling(layers: Layers, shift: Any, scale: Any) -> Layers:
    """Layers that give on raw inputs what these give on (inputs - shift) * scale."""
    weights = layers[0][0] * scale[:, None]
    return [(weights, layers[0][1] - shift @ weights), *layers[1:]]
