"""What every channel is: immutable settings and a pure `transmit`."""

import copy
import dataclasses
import itertools
from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array

from effcom import checks, specs, symbols
from effcom.channels.letters import Letters, letter_likelihoods
from effcom.checks import Unsupported
from effcom.noise import Draws, Noise
from effcom.settings import Settings

MAX_USES = 2**24
_MAX_LITERAL = specs.MAX_LENGTH * 9 // 10  # leaves room for the rest of a repr


class Signal(NamedTuple):
    """What enters a channel. On a multiple-access channel all but `time` have a leading sender axis."""

    message: Array
    on: Any = True  # False for silence
    gain: Any = 1.0  # on power, not amplitude
    time: Any = 0.0  # a stamp that comes back as `sent_at`: one number or a row of them

    def stamps(self, sent_at: Any) -> Array:
        """A reception's `sent_at`, filled in for each sender."""
        stamps = jnp.asarray(self.time if sent_at is None else sent_at, jnp.float32)
        return jnp.broadcast_to(stamps, jnp.shape(self.on) + jnp.shape(self.time))


class Reception(NamedTuple):
    output: Array  # the channel's `fields`, flat and end to end
    arrived: Any  # False blanks the output. Receivers see this, so it must not tell silence from loss.
    delivered: Any  # the message got through unchanged; for the task and for acknowledgements
    sent_at: Any = None  # when that message was sent, if not now


class Channel(Settings):
    """Subclass this with settings as fields, then pass the class to `effcom.channels.register`."""

    name: ClassVar[str]

    def __new__(cls, *args: Any, **settings: Any) -> Any:
        """A pair in place of a traced number is a range, from which each episode draws."""
        fields = [field for field in dataclasses.fields(cls) if field.init]
        given = dict(zip((field.name for field in fields), args, strict=False))
        numbers = [field.name for field in fields if field.metadata.get("traced") and isinstance(field.default, float)]
        ranged = [name for name in numbers if isinstance((given | settings).get(name), tuple | list)]
        # A call with surplus or repeated arguments is left for `__init__` to refuse.
        if not ranged or len(given | settings) < len(args) + len(settings):
            return super().__new__(cls)
        from effcom.channels.ranges import Ranged

        return Ranged.of(cls, given | settings, ranged)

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
    def output_space(self) -> spaces.Space:
        """The space whose features are "heard". It decides which channels can follow this one."""
        heard = self.fields["heard"]
        return self.input_space if heard == symbols.feature_space(self.input_space) else heard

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
        (it takes several senders), "memory" (uses depend on each other), "delay" (a message may arrive in a
        later slot), "average-power" and "payload" (its input is the task's payload, and "heard" is that
        payload's features or nothing)."""
        return frozenset()

    @property
    def is_bound(self) -> bool:
        """False while the channel waits for a payload to give it its spaces."""
        return True

    def bind(self, payload: spaces.Space, power: str) -> Channel:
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
        """f32[words]: the log-likelihood of each word, up to a constant, from the uses that the mask picks.

        Words are taken to be within the power limit, and to be sent at unit gain. A range counts as its midpoint.
        """
        letters = self.letters()
        if letters is None:
            raise Unsupported(f"{self} has no `letters` and no `likelihoods`, so no decoder is known for it")
        return letter_likelihoods(letters, output, words, uses)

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

    def single_use(self) -> Channel | None:
        """Optional, for speed: a channel with `n=1` that does to each scaled symbol what this does to all."""
        return None

    def scale(self, message: Array) -> Array | None:
        """The factor by which the whole message is scaled before it is sent, if there is one."""
        return None

    def dead(self) -> Channel:
        """The same spaces and noise, with the input ignored."""
        from effcom.channels.wrapping import Dead

        return Dead(self)

    def all_setting_names(self) -> list[str]:
        """The settings of this channel and of those inside it."""
        inner = [value.all_setting_names() for value in self.settings().values() if isinstance(value, Channel)]
        return list(dict.fromkeys(itertools.chain(self.settings(), *inner)))

    def with_setting(self, name: str, value: Any) -> Channel:
        """This channel with a setting changed, wherever it occurs in it or in those inside it."""
        checks.choice("setting", name, self.all_setting_names())
        changes = {
            key: inner.with_setting(name, value)
            for key, inner in self.settings().items()
            if isinstance(inner, Channel) and name in inner.all_setting_names()
        }
        return self.replace(**changes | ({name: value} if name in self.settings() else {}))

    @property
    def nominal(self) -> Self:
        """The settings that a receiver may rely on: where a number was drawn from a range, its midpoint."""
        return vars(self).get("_nominal", self)

    def _unchecked(self, **changes: Any) -> Self:
        """`replace` for values that are known to be valid. It reads no file again."""
        twin = copy.copy(self)
        vars(twin).update(changes)
        return twin

    def __repr__(self) -> str:
        return self._spec(self.settings())

    def _spec(self, settings: dict[str, Any]) -> str:
        shown = [
            f"{field.name}={_literal(value)}"
            for field in dataclasses.fields(self)
            if (value := settings.get(field.name)) is not None or (field.init and field.default is not None)
            if field.name == "n" or field.metadata.get("traced") or value != field.default
        ]
        return f"{self.name}({', '.join(shown)})"


def widened(array: Array, shape: tuple[int, ...]) -> Array:
    """Broadcast, with new axes last."""
    return jnp.broadcast_to(array.reshape(array.shape + (1,) * (len(shape) - array.ndim)), shape)


def is_traced(value: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value))


def _literal(value: Any) -> str:
    return repr(value.tolist() if isinstance(value, np.ndarray | Array) and not is_traced(value) else value)


def fits_a_spec(name: str, values: np.ndarray, remedy: str) -> np.ndarray:
    """Saved teams and results name a channel by its repr, so an array must be short enough to parse back."""
    if values.size > _MAX_LITERAL or len(_literal(values)) > _MAX_LITERAL:
        raise ValueError(
            f"{name} may take {_MAX_LITERAL:,} characters to write out, "
            f"and these {values.size:,} numbers take more: {remedy}"
        )
    return values
