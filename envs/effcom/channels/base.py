"""What every channel is: immutable settings and a pure `transmit`."""

import copy
import dataclasses
from typing import Any, ClassVar, NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array

from effcom import symbols
from effcom.checks import Unsupported
from effcom.noise import Draws, Noise
from effcom.settings import Settings

MAX_USES = 2**24


class Signal(NamedTuple):
    """What enters a channel. On a multiple-access channel all but `time` have a leading sender axis."""

    message: Array
    on: Any = True  # False for silence
    gain: Any = 1.0  # on power, not amplitude
    time: Any = 0.0


class Reception(NamedTuple):
    output: Array  # the channel's `fields`, flat and end to end
    arrived: Any  # False blanks the output. Receivers see this, so it must not tell silence from loss.
    delivered: Any  # the message got through unchanged; for the task and for acknowledgements
    sent_at: Any = None  # when that message was sent, if not now


class Letters(NamedTuple):
    """One use of a finite channel. A slot's uses are numbered as words, first use most significant."""

    matrix: np.ndarray  # f64[inputs, outputs]: P(output | input)
    shown: np.ndarray  # [outputs, fields, width]: what each output letter puts in each field


class Channel(Settings):
    """Subclass this with settings as fields, then pass the class to `effcom.channels.register`."""

    name: ClassVar[str]

    @property
    def uses(self) -> int:
        """Channel uses per slot."""
        return getattr(self, "n", 1)

    @property
    def input_space(self) -> spaces.Space:
        """One sender's message."""
        raise NotImplementedError

    @property
    def fields(self) -> dict[str, spaces.Box]:
        """The parts of the output, starting with "heard". Bounds must not depend on traced settings."""
        return {"heard": symbols.feature_space(self.input_space)}

    @property
    def sender_fields(self) -> dict[str, spaces.Box]:
        """What a sender knows of the channel before it sends. `tell` gives the values."""
        return {}

    @property
    def draws(self) -> Draws:
        return Draws()

    @property
    def start_draws(self) -> Draws:
        return Draws()

    @property
    def traits(self) -> frozenset[str]:
        """Any of "idle" (silence is an input), "ack" (`delivered` has a meaning), "multiple-access"
        (it takes several senders), "memory" (uses depend on each other), "average-power" and "payload"
        (its input is the task's payload, and "heard" is that payload's features or nothing)."""
        return frozenset()

    @property
    def is_bound(self) -> bool:
        """False while the channel waits for a payload to give it its spaces."""
        return True

    def bind(self, payload: spaces.Space, power: str) -> "Channel":
        """This channel as a task uses it, given the task's payload and its default power rule."""
        return self

    def start(self, noise: Noise) -> Any:
        """The state at the start of an episode."""
        return ()

    def transmit(self, state: Any, signal: Signal, noise: Noise) -> tuple[Any, Reception]:
        raise NotImplementedError

    def tell(self, state: Any) -> Array:
        """The `sender_fields`, flat and end to end. They must not depend on what was sent."""
        return jnp.zeros(0, jnp.float32)

    def likelihoods(self, output: Array, words: Array, uses: np.ndarray) -> Array:
        """f32[words]: the log-likelihood of each word, up to a constant, from the uses that the mask picks."""
        raise Unsupported(f"{self} has no `letters` and no `likelihoods`, so no decoder is known for it")

    @property
    def pilots(self) -> np.ndarray:
        """bool[uses]: where a code should send a known symbol, from which the receiver learns the channel."""
        return np.zeros(self.uses, bool)

    def energy(self, message: Array) -> Any:
        """What one message costs at unit gain. A use of a finite channel counts as one unit."""
        return float(self.uses)

    def capacity(self) -> float:
        """Bits per use."""
        raise Unsupported(f"the capacity of {self} is not known")

    def letters(self) -> Letters | None:
        """The law of one use, where inputs and outputs are finite. With memory, its long-run average."""
        return None

    def single_use(self) -> "Channel | None":
        """Optional, for speed: a channel with `n=1` that does to each scaled symbol what this does to all."""
        return None

    def scale(self, message: Array) -> Array | None:
        """The factor by which the whole message is scaled before it is sent, if there is one."""
        return None

    def dead(self) -> "Channel":
        """The same spaces and noise, with the input ignored."""
        from effcom.channels.wrapping import Dead

        return Dead(self)

    def _unchecked(self, **changes: Any) -> Self:
        """`replace` for values that are known to be valid. It reads no file again."""
        twin = copy.copy(self)
        vars(twin).update(changes)
        return twin

    def __repr__(self) -> str:
        shown = [
            f"{field.name}={_literal(value)}"
            for field in dataclasses.fields(self)
            for value in [getattr(self, field.name)]
            if field.init and (field.name == "n" or field.metadata.get("traced") or value != field.default)
        ]
        return f"{self.name}({', '.join(shown)})"


def _literal(value: Any) -> str:
    return repr(value.tolist() if isinstance(value, np.ndarray) else value)
