"""Tracking over symbols by classical means: a quantiser, which may code the change from a prediction, and a code."""

import contextlib
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import effcom
from effcom import symbols
from effcom.checks import Unsupported
from effcom.game import Game
from effcom.noise import Draws, Noise
from effcom.settings import traced
from effcom.teams import Policy, Team
from effcom_agents import validation
from effcom_agents.coding import codebooks, quantisers, schemes
from effcom_agents.coding.decoders import Decision, maximum_likelihood
from effcom_agents.coding.schemes import Scheme
from effcom_agents.tracking.monitors import Monitor
from effcom_agents.tracking.rules import Seat, Seen

_LEAKS = (1.0, 0.95, 0.8, 0.5, 0.0)
_STRETCHES = (0.7, 1.0, 1.4, 2.0, 3.0)
_LEVELS = (2, 4, 8, 16, 32, 64, 256)


def ideal_game(game: Game) -> Game:
    """With ideal packets on the perfect channel, at the same price for each, and with a stated monitor."""
    task: Any = game.task
    terms, uses = game.terms, game.channel.uses
    prices = {name: getattr(terms, name) * uses for name in ("use_cost", "energy_cost") if getattr(terms, name)}
    budgets = {name: getattr(terms, name) / uses for name in ("use_budget", "energy_budget") if getattr(terms, name)}
    return game.replace(
        task=task.replace(monitor=task.rule),
        channel="perfect",
        feedback="ack" if game.feedback == "ack" else "none",
        messages="native",
        terms=terms.replace(**prices | budgets),
    )


def tells_silence(game: Game) -> bool:
    """Whether the monitor can see that nothing came, if that can happen."""
    return "arrived" in game.channel.fields or "payload" in game.channel.traits or "idle" not in game.channel.traits


class Writer(Policy):
    """Sends when a policy for ideal packets would, and writes the sample's codeword."""

    inner: Policy = traced()
    task: Any = traced()
    scheme: Scheme = traced()
    plain: Seat
    seat: Seat
    acked: bool  # it learns in the next slot whether a packet was lost

    @property
    def draws(self) -> Draws:
        return self.inner.draws

    @property
    def reads(self) -> Mapping[str, int] | None:
        return self.inner.reads

    def start(self) -> Any:
        """The inner memory, and the monitor's estimate if the last packet did and did not arrive."""
        real = self.scheme.points is not None
        return self.inner.start(), jnp.zeros((2, *self.task.estimates.shape), jnp.float32) if real else None

    def act(self, observation: Array, memory: Any, noise: Noise) -> tuple[Any, Any]:
        seen, (inner, replicas) = self.seat.read(observation), memory
        action, inner = self.inner.act(jnp.concatenate([seen[name] for name, *_ in self.plain.fields]), inner, noise)
        parts = self.plain.layout.split(action)
        if self.scheme.blocks:
            message, replicas = self._write(seen, parts, replicas)
            parts["message"] = message
        return self.seat.layout.join(parts), (inner, replicas)

    def _write(self, seen: Seen, parts: Mapping[str, Array], replicas: Any) -> tuple[Array, Any]:
        choice = jnp.ravel(parts["move"])[-1] if getattr(self.task, "choices", 0) else 1
        if replicas is None:
            source = seen["source"] if self.task.choices else seen["source"].argmax()
            return self.scheme.encode(self.task.packet(source.astype(jnp.int32), choice)[0]), None
        prior = self.task.predict(jnp.where(seen["ack"][0] > 0, *replicas) if self.acked else replicas[0], 1)
        residual = seen["source"] - self.scheme.leak * prior
        sends = seen["leaving"][0] > 0 if "leaving" in seen else (choice > 0) & (parts.get("send", 1) > 0)
        sends |= "send" not in self.seat.layout.parts and "move" not in parts
        hoped = jnp.where(sends, self.scheme.leak * prior + self.scheme.rounded(residual), prior)
        return self.scheme.encode(residual), jnp.stack([hoped, prior])


class Decoder(Monitor):
    """Decides on a codeword by maximum likelihood. With `shares`, it takes the conditional mean of their points."""

    scheme: Scheme = traced(default=None)
    decisions: tuple[Decision, ...] = traced(default=())
    channel: Any = traced(default=None)
    shares: Any = traced(default=None)  # how often each codeword is sent
    scheduled: bool = False  # only the period tells a packet from silence

    @property
    def draws(self) -> Draws:
        return Draws(uniform=len(self.decisions))

    @property
    def reads(self) -> None:
        return None

    @property
    def _clocked(self) -> bool:
        return True

    def _output(self, seen: Seen) -> Array:
        return jnp.concatenate([seen[name] for name in self.channel.fields])

    def _came(self, seen: Seen, slot: Array) -> Array:
        period = self.scheme.period
        due = (period > 0) & (slot % jnp.maximum(period, 1) == 0) if self.scheduled else True
        return (seen["arrived"] > 0).any() & due

    def _likelihoods(self, seen: Seen) -> Array:
        words = jnp.reshape(self.scheme.books[0], (-1, *symbols.shape(self.channel.input_space)))
        return self.channel.likelihoods(self._output(seen), words, self.scheme.uses_of(0))

    def news(self, seen: Seen, prior: Array, slot: Any, noise: Noise) -> tuple[Array, Array, Any]:
        if self.shares is None:
            picks = [own.pick(self._output(seen), noise.uniform[at:]) for at, own in enumerate(self.decisions)]
            sample = self.scheme.payload(picks)
        else:
            points = jax.vmap(lambda number: self.scheme.payload([number]))(jnp.arange(len(self.shares)))
            sample = (jax.nn.softmax(self._likelihoods(seen) + jnp.log(self.shares))[:, None] * points).sum(0)
        if self.scheme.points is not None:
            return self._came(seen, slot), sample + self.scheme.leak * prior, 0
        return self._came(seen, slot), sample.reshape(symbols.shape(self.task.payload(self.task.links[0]))), 0


class Filter(Decoder):
    """Keeps the law of a Markov source given all that it heard, and picks the estimate of least expected cost."""

    matrix: np.ndarray = traced(default=None)
    costs: np.ndarray = traced(default=None)

    def start(self) -> Any:
        return jnp.int32(0), jnp.asarray(self.matrix, jnp.float32)[0]

    def estimate(self, seen: Seen, memory: Any, noise: Noise) -> tuple[Array, Any]:
        slot, law = memory
        law = jax.nn.softmax(jnp.log(law + 1e-30) + self._came(seen, slot) * self._likelihoods(seen))
        ahead = (law @ self.matrix).astype(jnp.float32)
        return ((ahead if self.task.late else law) @ self.costs).argmin(), (slot + 1, ahead)


def monitor(game: Game, scheme: Scheme, kind: type[Decoder] = Decoder, **more: Any) -> Monitor:
    if not scheme.blocks:
        return Monitor.of(game)
    channel = game.channel
    decisions = tuple(maximum_likelihood(channel, book, scheme.uses_of(at)) for at, book in enumerate(scheme.books))
    seat = Seat.of(game, "agent")
    return kind(game.task, seat, False, scheme, decisions, channel, scheduled=not tells_silence(game), **more)


def coded_team(game: Game, policies: Mapping[str, Policy], scheme: Scheme, note: str = "") -> Team:
    """`policies` has a controller for `ideal_game`."""
    sender, plain, seat = policies["controller"], Seat.of(ideal_game(game)), Seat.of(game)
    if plain != seat:
        acked = game.feedback == "ack" and not game.terms.ack_delay and "arrived" in game.channel.fields
        sender = Writer(sender, game.task, scheme, plain, seat, acked)
    team = {"controller": sender, "agent": monitor(game, scheme)}
    return Team(team, note, {agent: game.signature(agent) for agent in team})


def samples(game: Game, sender: Policy) -> tuple[np.ndarray, np.ndarray]:
    """Samples that this controller sends, a row for each, and the monitor's prediction of each."""
    team = {"controller": coded_team(game, {"controller": sender}, Scheme())["controller"]}
    team["agent"] = effcom.team(game, "random")["agent"]
    played = effcom.rollout(game, team, validation.SEED, 64, int(min(game.task.horizon, 1024)))
    seen, sent = np.asarray(played.observations["controller"]).swapaxes(0, 1), np.asarray(played.uses).T > 0
    layout, sent = game.layout("controller"), sent if sent.sum() > 1 else ~sent
    source = seen[sent][:, layout["source"]]
    prior = seen[sent][:, layout["estimate"]] if "estimate" in layout else np.roll(source, 1, 0)
    rows = np.random.default_rng(0).permutation(len(source))[:4096]
    return source[rows], prior[rows]


def _sizes(game: Game) -> Iterator[tuple[int, str]]:
    entries = symbols.width(game.task.moves["agent"])
    if codebooks.is_real(game.channel):
        yield from ((levels, "pam") for levels in (32, 4))
        yield from ((levels, "best") for levels in (16, 4) if symbols.width(game.channel.input_space) > entries)
    else:
        fitting = [levels for levels in _LEVELS if entries * math.log2(levels) <= schemes.most_bits(game.channel)]
        yield from ((levels, "best") for levels in fitting[::-1] or [2])


def _fitted(game: Game, residuals: np.ndarray, levels: int, code: str) -> Scheme:
    fit = quantisers.uniform if code == "pam" else quantisers.lloyd_max
    return schemes.for_points(game.channel, [fit(column, levels) for column in residuals.T], code)


def plain_scheme(game: Game, sender: Policy) -> Scheme:
    """One that needs no search."""
    payload = game.task.payload(game.task.links[0])
    if "payload" in game.channel.traits:
        return Scheme()
    if symbols.is_finite(payload):
        return schemes.for_digits(game.channel, symbols.radices(payload))
    sizes = list(_sizes(game))
    return _fitted(game, samples(game, sender)[0], *sizes[0 if codebooks.is_real(game.channel) else len(sizes) // 3])


def powered(game: Game, sender: Policy, scheme: Scheme, effort: float) -> tuple[float, Scheme]:
    """The held-out return, and the scheme scaled to any average power."""
    factors, score = validation.within_power(
        game, lambda by: coded_team(game, {"controller": sender}, scheme.scaled(by.get("controller", 1))), effort
    )
    return score, scheme.scaled(factors.get("controller", 1))


def best_scheme(game: Game, sender: Policy, period: int = 1) -> Scheme:
    """The quantiser's size and range, and the weight on the prediction, chosen on held-out episodes."""
    if "payload" in game.channel.traits or symbols.is_finite(game.task.moves["agent"]):
        scheme = plain_scheme(game, sender).replace(period=period)
        return powered(game, sender, scheme, 16)[1] if "average-power" in game.channel.traits else scheme
    (source, prior), found = samples(game, sender), []

    def best_of(schemes: Iterable[Scheme]) -> tuple[float, Scheme]:
        """Along a line of trials, until two in a row are no better."""
        trials: list[tuple[float, Scheme]] = []
        for scheme in schemes:
            trials.append(powered(game, sender, scheme.replace(period=period), 1 / 2))
            if len(trials) > 2 and max(score for score, _ in trials[-2:]) < trials[-3][0]:
                break
        return max(trials, key=lambda pair: pair[0])

    def leaks(size: tuple[int, str]) -> Iterator[Scheme]:
        return (_fitted(game, source - leak * prior, *size).replace(leak=leak) for leak in _LEAKS)

    for size in _sizes(game):
        with contextlib.suppress(Unsupported):
            _, best = best_of(leaks(size))
            found.append(best_of(best.replace(points=np.float32(by) * np.asarray(best.points)) for by in _STRETCHES))
            if len(found) > 1 and found[-1][0] < found[-2][0] and not codebooks.is_real(game.channel):
                break
    if not found:
        raise Unsupported(f"no quantiser for this source fits {game.channel}")
    return powered(game, sender, max(found, key=lambda pair: pair[0])[1], 16)[1]
