"""The best separate design for a game, chosen on held-out episodes."""

import contextlib
import functools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces

import effcom
from effcom import checks, symbols
from effcom.checks import Unsupported
from effcom.evaluation import exact
from effcom.game import Game
from effcom.noise import Noise
from effcom.tasks.control.remote_control import RemoteControl
from effcom.teams import Policy, Team
from effcom_agents import validation
from effcom_agents.coding import codebooks, quantisers, schemes
from effcom_agents.coding.coded import coded_team
from effcom_agents.coding.plain import coded_link, on_perfect_channel, plain_team
from effcom_agents.coding.schemes import Scheme

_PERIODS = (1, 2, 3, 4, 6, 8, 12, 16, 32, 64, 0)
_STRETCH = 1.3  # from one range of a quantiser to the next
_SAMPLES = 4096
_MOST_STATE_ENTRIES = 32
_PATIENCE = 2  # sizes of quantiser past the best


class Choices(NamedTuple):
    """What an engineer decides. None is left to the search, or does not apply."""

    sends: str | None = None
    quantiser: str | None = None
    levels: Any = None  # for each entry of a real payload
    stretch: float | None = None  # a factor on the quantiser's range, since noise widens what it meets
    code: str | None = None
    on_loss: str | None = None
    period: int | None = None

    def checked(self) -> Choices:
        options = {"sends": ("action", "state"), "quantiser": quantisers.KINDS, "code": codebooks.CODES}
        for name, valid in (options | {"on_loss": schemes.ON_LOSS}).items():
            if getattr(self, name) is not None:
                checks.choice(name, getattr(self, name), valid)
        for levels in () if self.levels is None else np.atleast_1d(self.levels):
            checks.integer("levels", levels, 1, codebooks.MAX_PAYLOADS)
        if self.stretch is not None:
            checks.real("stretch", self.stretch, 0.01, 100)
        return self if self.period is None else self._replace(period=checks.integer("period", self.period, 0, 2**30))

    def __str__(self) -> str:
        return ", ".join(f"{name}={value}" for name, value in self._asdict().items() if value is not None)


class Design(NamedTuple):
    scheme: Scheme
    choices: Choices
    searched: bool


def best_design(game: Game, policies: Mapping[str, Policy], asked: Choices | None = None) -> Design:
    """`policies` are as for `coded_team`. What is `asked` is kept, and the rest is searched."""
    asked = (asked or Choices()).checked()
    found: list[tuple[_Search, Choices]] = []
    reasons = []
    for sends in payload_options(game, asked.sends):
        try:
            search = _Search(game, policies, asked._replace(sends=sends))
            if not found:
                found.append((search, search.run(-math.inf)))
            elif not found[0][0].is_unbeatable(found[0][1]):
                found.append((search, search.run(found[0][0].score(found[0][1]))))
        except Unsupported as reason:
            reasons.append(reason)
    if not found:
        raise reasons[0]
    search, choices = found[0] if len(found) == 1 else max(found, key=lambda pair: pair[0].score(pair[1]))
    return Design(search.finished(choices), choices, len(found) > 1 or search.score.cache_info().currsize > 0)


def payload_options(game: Game, asked: str | None = None) -> Sequence[str | None]:
    task = game.task
    if not isinstance(task, RemoteControl):
        if asked == "state":
            raise Unsupported(f"{game.id} has one payload only")
        return [None]
    if asked is None and not task.unshared.any():
        return ["nothing"]
    if "payload" not in game.channel.traits:
        # To a blind agent, one real of state and one of action tell the same.
        same = task.agent_sees == "nothing" and len(task.unshared) == 1 and task.action.shape == (1,)
        return ["action", "state"][: 2 - same] if asked is None else [asked]
    if asked not in (None, task.sends):
        raise Unsupported(f"{game.channel} carries the task's payload, so make the game with sends={asked!r}")
    return [task.sends]


def powered(game: Game, policies: Mapping[str, Policy], scheme: Scheme, effort: float) -> tuple[Scheme, float]:
    """Under an average power, the scheme scaled so that this team just keeps to it. Also its held-out return."""
    (sender,) = coded_link(game).senders
    factors, score = validation.within_power(
        game, lambda by: coded_team(game, policies, scheme.scaled(by.get(sender, 1))), effort
    )
    return scheme.scaled(factors.get(sender, 1)), score


def sampled_payloads(game: Game, policies: Mapping[str, Policy], sends: str | None) -> tuple[np.ndarray, np.ndarray]:
    """What the sender sees and sends on the perfect channel, a row for each slot."""
    perfect, (sender,) = on_perfect_channel(game, sends), coded_link(game).senders
    lanes, steps = 16 if game.task.host else 256, int(np.clip(game.task.horizon, 16, 256))
    played = effcom.rollout(perfect, plain_team(game, policies, sends), validation.SEED, lanes, steps)
    rows = np.random.default_rng(0).permutation(lanes * steps)[:_SAMPLES]
    seen, sent = (np.asarray(part[sender]).reshape(lanes * steps, -1)[rows] for part in played[:2])
    return seen, np.asarray(jax.vmap(perfect.action_layout(sender).split)(jnp.asarray(sent))["message"]).reshape(
        len(rows), -1
    )


class _Search:
    """For one kind of payload. It changes one choice at a time, since each trial may cost a compilation."""

    def __init__(self, game: Game, policies: Mapping[str, Policy], asked: Choices) -> None:
        self.game, self.policies, self.asked = game, policies, asked
        link = coded_link(game)
        self.payload = on_perfect_channel(game, asked.sends).task.payload(link)
        self.direct = schemes.is_direct(game.channel, self.payload)
        self.quantised = isinstance(self.payload, spaces.Box) and not self.direct
        self.lossy = "arrived" in game.channel.fields or game.wiring.may_be_idle(link)
        self._loudness = 0.0
        self.solvable = exact.is_solvable(game)
        self.score, self._fit = functools.cache(self._score), functools.cache(self._fitted)
        if asked.sends == "state" and not self.direct and symbols.width(self.payload) > _MOST_STATE_ENTRIES:
            raise Unsupported(f"a state is coded up to {_MOST_STATE_ENTRIES} entries, and this one has more")
        unused = {"quantiser": self.quantised, "levels": self.quantised, "stretch": self.quantised}
        for name, applies in (unused | {"code": not self.direct, "period": game.terms.optional}).items():
            if getattr(asked, name) is not None and not applies:
                raise Unsupported(f"{name} plays no part in sending {self.payload} over {game.channel} in this game")

    def run(self, to_beat: float) -> Choices:
        # A finite game keeps to the ladder's memoryless receiver, so that every rung can be solved.
        responses = schemes.ON_LOSS[self.quantised or self.direct :] if self.lossy and not self.solvable else [None]
        responses = self._options("on_loss", responses)
        periods = self._options("period", _PERIODS if self.game.terms.optional else [None])
        if self.asked.sends == "nothing":
            levels = (1,) * symbols.width(self.payload) if self.quantised else None
            return self.asked._replace(levels=levels, period=periods[-1])
        best = self.asked._replace(on_loss=responses[0], period=self._affordable(periods))
        if self.quantised:
            best = self._best_quantiser(best, to_beat)
            if self.score(best) < to_beat and not self.lossy:
                return best
        if not self.direct and self.asked.code is None and not codebooks.is_real(self.game.channel):
            best = self._best(self._rivals(best))
        return self._best(
            best._replace(on_loss=response, period=period) for response in responses for period in periods
        )

    def is_unbeatable(self, choices: Choices) -> bool:
        """It does as well as with a perfect channel, so no other payload need be tried."""
        perfect, team = on_perfect_channel(self.game), Team(plain_team(self.game, self.policies, "action"))
        return not self.solvable and self.score(choices) >= validation.measured(perfect, team).figures["return"]["mean"]

    def finished(self, choices: Choices) -> Scheme:
        scheme = self._scheme(choices)
        return (
            powered(self.game, self.policies, self._as_loud(scheme), 16)[0]
            if "average-power" in self.game.channel.traits
            else scheme
        )

    def _options(self, name: str, options: Iterable[Any]) -> list[Any]:
        return list(options) if getattr(self.asked, name) is None else [getattr(self.asked, name)]

    def _affordable(self, periods: list[Any]) -> Any:
        """The shortest period at which the budget lasts to the time limit."""
        budget = min(self.game.terms.budgets.values(), default=math.inf)
        spent = self.game.task.horizon * self.game.channel.uses
        return next((period for period in periods if period and spent / period <= budget), periods[0])

    def _best(self, trials: Iterable[Choices]) -> Choices:
        listed = list(trials)
        return listed[0] if len(listed) == 1 else max(listed, key=self.score)

    def _best_quantiser(self, start: Choices, to_beat: float) -> Choices:
        kinds = self._options("quantiser", quantisers.KINDS)
        several = symbols.width(self.game.channel.input_space) > 1 or symbols.width(self.payload) > 1
        codes = ["pam", "best"][: 1 + several] if codebooks.is_real(self.game.channel) else ["best"]
        best = self._best(
            self._best_size(start._replace(quantiser=kinds[0], code=c)) for c in self._options("code", codes)
        )
        if len(kinds) > 1 and self.score(best) >= to_beat:
            best = self._best([best, self._best_size(best._replace(quantiser=kinds[1]), math.prod(best.levels) // 2)])
        return best

    def _rivals(self, start: Choices) -> Iterator[Choices]:
        """The best code, and others that may suit the task better: on a real payload, or if they correct as much."""
        seen = [self._scheme(start)]
        yield start
        for code in ("repetition", "hamming", "bch", "uncoded"):
            if code == "bch" and all(len(book) <= 16 for book in seen[0].books):
                continue  # the searched code is as good, and needs no import
            with contextlib.suppress(Unsupported):
                scheme = self._scheme(start._replace(code=code))
                if scheme not in seen and (self.quantised or _corrected(scheme) >= _corrected(seen[0])):
                    seen.append(scheme)
                    yield start._replace(code=code)

    def _best_size(self, start: Choices, fewest: int = 0) -> Choices:
        tried: list[Choices] = []
        for levels in self._sizes:
            if math.prod(levels) < fewest:
                continue
            trial = (tried[-1] if tried else start)._replace(levels=levels)
            try:
                self._scheme(trial)
            except Unsupported:
                if self.asked.levels is not None:
                    raise
                continue  # a larger one may still group into blocks that fit
            tried.append(self._stretched(trial))
            if len(tried) > _PATIENCE and self._best(tried) not in tried[-_PATIENCE:]:
                break
        if not tried:
            raise Unsupported(f"no quantiser for {self.payload} fits code={start.code!r} on {self.game.channel}")
        return self._best(tried)

    def _stretched(self, start: Choices) -> Choices:
        """A change of range needs no compilation."""
        best = start._replace(stretch=start.stretch or 1.0)
        for factor in (_STRETCH, 1 / _STRETCH) if self.asked.stretch is None else ():
            first = best
            while 0.3 < (wider := round(best.stretch * factor, 2)) < 10:  # type: ignore[operator]
                if self.score(trial := best._replace(stretch=wider)) <= self.score(best):
                    break
                best = trial
            if best != first:
                break
        return best

    @functools.cached_property
    def _samples(self) -> tuple[np.ndarray, np.ndarray]:
        return sampled_payloads(self.game, self.policies, self.asked.sends)

    def _fitted(self, kind: str, column: int, levels: int) -> np.ndarray:
        return quantisers.KINDS[kind](self._samples[1][:, column], levels)

    @property
    def _sizes(self) -> Iterator[tuple[int, ...]]:
        """Ever finer quantisers, far enough apart to differ."""
        entries = symbols.width(self.payload)
        if self.asked.levels is not None:
            if np.size(self.asked.levels) not in (1, entries):
                raise Unsupported(f"levels is one number, or one for each of the payload's {entries} entries")
            yield tuple(np.broadcast_to(self.asked.levels, entries).tolist())
            return
        fit, last = functools.partial(self._fit, "lloyd_max"), 0.0
        for levels in quantisers.allocations(self._samples[1], fit, self._distortion):
            bits = sum(map(math.log2, levels))
            if bits > schemes.most_bits(self.game.channel) + 1e-9:
                return
            if bits >= max(1.15 * last, last + entries / 4):
                last = bits
                yield levels

    def _distortion(self, quantised: np.ndarray) -> float:
        """Of the payload itself, or for a state, of the action to which it leads."""
        seen, sent = self._samples
        if self.asked.sends != "state":
            return float(((quantised - sent) ** 2).mean())
        views = seen.copy()
        views[:, self.game.task.unshared] = quantised  # type: ignore[attr-defined]
        rough, fine = (np.asarray(_actions(self.policies["controller"], given), float) for given in (views, seen))
        finite = symbols.is_finite(self.game.task.moves["agent"])
        return float((rough != fine if finite else (rough - fine) ** 2).mean())

    def _scheme(self, choices: Choices) -> Scheme:
        channel, code = self.game.channel, choices.code or "best"
        if self.direct:
            scheme = Scheme()
        elif self.quantised:
            box, points = symbols.feature_space(self.payload), []
            for column, levels in enumerate(choices.levels):
                fitted, centre = (
                    self._fit(choices.quantiser or "uniform", column, levels),
                    self._fit("uniform", column, 1),
                )
                points.append(
                    (centre + (choices.stretch or 1) * (fitted - centre)).clip(box.low[column], box.high[column])
                )
            scheme = schemes.for_points(channel, points, code)
        else:
            scheme = schemes.for_digits(channel, symbols.radices(self.payload), code)
        period = 1 if choices.period is None else choices.period
        return scheme.replace(sends=choices.sends, on_loss=choices.on_loss or "guess", period=period)

    def _score(self, choices: Choices) -> float:
        scheme = _padded(self._scheme(choices))
        if self.solvable:
            with contextlib.suppress(Unsupported):
                return exact.solve(self.game, coded_team(self.game, self.policies, scheme))["return"]
        scaled, score = powered(self.game, self.policies, self._as_loud(scheme), 1)
        if "average-power" in self.game.channel.traits and self.quantised and score > -math.inf:
            self._loudness = self._power(scaled)
        return score

    def _power(self, scheme: Scheme) -> float:
        """What it would spend on the samples."""
        return float((np.asarray(_encoded(scheme, self._samples[1])) ** 2).mean())

    def _as_loud(self, scheme: Scheme) -> Scheme:
        """Scaled as the last trial turned out to be, which saves rounds of setting the power."""
        return scheme if not self._loudness else scheme.scaled(math.sqrt(self._loudness / (self._power(scheme) or 1)))


def _padded(scheme: Scheme) -> Scheme:
    """A scalar quantiser with its last point repeated, so that several sizes share a compilation."""
    if scheme.points is None or len(scheme.points) > 1:
        return scheme
    size = next((size for size in (16, 64) if size >= scheme.points.size), scheme.points.size)
    rows = np.arange(size).clip(max=scheme.points.size - 1)
    return scheme.replace(books=(scheme.books[0][rows],), points=scheme.points[:, rows], blocks=((size,),))


def _corrected(scheme: Scheme) -> int:
    """How many wrong symbols it corrects."""
    return min(((book[1:] != book[0]).sum(1).min(initial=2**30) - 1) // 2 for book in scheme.books)


_encoded = jax.jit(jax.vmap(Scheme.encode, (None, 0)))


@jax.jit
def _actions(policy: Policy, views: np.ndarray) -> Any:
    noise = Noise(*(jnp.full(count, 0.5) for count in policy.draws))
    return jax.vmap(lambda view: policy.act(view, policy.start(), noise)[0])(views)
