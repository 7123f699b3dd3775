"""The reference teams against which a gain is measured. Each is computed for the game at hand."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, Concatenate

from effcom import channels, checks, registry
from effcom.checks import Unsupported
from effcom.evaluation import exact
from effcom.evaluation.tables import parties
from effcom.game import Game
from effcom.teams import Policy, Team
from effcom_agents.coding import naive, search
from effcom_agents.coding.coded import coded_team
from effcom_agents.coding.plain import on_perfect_channel
from effcom_agents.coding.schemes import Scheme
from effcom_agents.coding.search import Choices, Design
from effcom_agents.planning import finite, silence

_RESTARTS = 8


def rung[**Settings](build: Callable[Concatenate[Game, Settings], Team]) -> Callable[Concatenate[Game, Settings], Team]:
    @functools.wraps(build)
    def explained(game: Game, /, *args: Settings.args, **settings: Settings.kwargs) -> Team:
        try:
            return build(game, *args, **settings)
        except Unsupported as reason:
            raise Unsupported(f"this game has no {build.__name__!r} team: {reason}") from None

    return explained


@rung
def obey(game: Game, levels: int | None = None, span: float | None = None) -> Team:
    """The mover alone: it decodes by maximum likelihood and makes that move. Real moves are quantised."""
    levels = None if levels is None else checks.integer("levels", levels, 2, 4096)
    span = None if span is None else checks.real("span", span, 1e-9, 1e9)
    search.payload_options(game, "action")
    watched = _expert(game) if game.task.expert and naive.needs_samples(game) else {}
    team = coded_team(game, watched, naive.scheme(game, watched, True, levels, span))
    _, mover = parties(game.task)
    return Team({mover: team[mover]}, "scripted", {mover: team.signatures[mover]})


@rung
def silent(game: Game) -> Team:
    """The mover ignores the channel, and does the best found with its clock and its own view."""
    sender, mover = parties(game.task)
    policies = {sender: silence.mute(game), mover: silence.best_mover(game, lambda: _expert(game)[sender])}
    return Team(policies, "best found", states=_states(game))


@rung
def uncoded(game: Game) -> Team:
    """The best moves for a perfect channel, sent as plain digits, or as amplitudes where both are real."""
    search.payload_options(game, "action")
    expert = _expert(game)
    return _team(game, expert, naive.scheme(game, expert, protect=False), "scripted")


@rung
def separate(
    game: Game,
    sends: str | None = None,
    quantiser: str | None = None,
    levels: Any = None,
    stretch: float | None = None,
    code: str | None = None,
    on_loss: str | None = None,
    period: int | None = None,
    policy: Any = None,
) -> Team:
    """The best policy for a perfect channel, under the best task-blind quantiser and code."""
    asked = Choices(sends, quantiser, levels, stretch, code, on_loss, period).checked()
    if policy is None:
        expert, design = _expert(game), _design(game, asked)
    else:
        expert = Team({parties(game.task)[0]: policy})
        design = search.best_design(game, expert, asked)
    return _team(game, expert, design.scheme, f"best found: {design.choices}" if design.searched else "best found")


@rung
def aware(game: Game) -> Team:
    """The same code and receiver, with a sender that plans for the receiver's mistakes."""
    return finite.aware(game, _plannable(game), _expert(game))


@rung
def tuned(game: Game, restarts: int = _RESTARTS) -> Team:
    """`aware`, with the assignment of codewords to moves searched too."""
    restarts, scheme = checks.integer("restarts", restarts, 0, 10_000), _plannable(game)
    found = [finite.aware(game, finite.tuned_scheme(game, scheme, restarts), {})]
    if scheme.sends not in (None, "action"):
        found = sorted([*found, aware(game)], key=lambda team: -exact.solve(game, team)["return"])
    found[0].note = "best found"
    return found[0]


@rung
def planned(game: Game, restarts: int = _RESTARTS, context: bool = True) -> Team:
    """Encoder and decoder optimised together over all words, without memory, starting from `tuned`."""
    restarts, scheme = checks.integer("restarts", restarts, 0, 10_000), _plannable(game)
    starts: list[tuple[Scheme, Policy | None]] = [(finite.tuned_scheme(game, scheme, restarts), None)]
    if checks.flag("context", context) and scheme.sends not in (None, "action") and len(scheme.books) == 1:
        starts.append((scheme, coded_team(game, _expert(game), scheme)[parties(game.task)[1]]))
    return finite.planned(game, starts, restarts, context)


@rung
def perfect(game: Game) -> Team:
    """The best policy on the perfect channel: the ceiling."""
    if not isinstance(game.channel, channels.Perfect):
        raise Unsupported(f'it plays on channel="perfect", not {game.channel}; there, its moves are "separate"')
    expert = _expert(game)
    return _team(game, expert, _design(game, Choices()).scheme, expert.note)


@functools.lru_cache(maxsize=8)
def _expert_on(perfect: Game) -> Team:
    task = perfect.task
    if task.expert is not None:
        team = registry.load(task.expert)(task)
        # An expert is for words that are acted on at once.
        return team if perfect.timing == task.timing else Team(team, "best found without the delay")
    speaker, _ = parties(task)
    if not silence.is_finite(task):
        raise Unsupported(
            f"no good policy is known for {perfect.id}: train separate-ppo, or pass your own as "
            "effcom_agents.ladder.separate(game, policy=...)"
        )
    sender, proved = finite.best_sender(perfect)
    return Team({speaker: sender}, "proved" if proved else "best found")


def _expert(game: Game) -> Team:
    """The best known policies for sending the action over the perfect channel."""
    return _expert_on(on_perfect_channel(game))


@functools.lru_cache(maxsize=8)
def _design(game: Game, asked: Choices) -> Design:
    return search.best_design(game, _expert(game), asked)


def _plannable(game: Game) -> Scheme:
    finite.check_plannable(game)
    return _design(game, Choices()).scheme


def _states(game: Game) -> int | None:
    return game.task.count() if silence.is_finite(game.task) else None


def _team(game: Game, policies: Mapping[str, Policy], scheme: Scheme, note: str) -> Team:
    team = coded_team(game, policies, scheme, note)
    team.states = _states(game)
    return team
