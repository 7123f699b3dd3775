"""What a separate learner needs of each kind of task: the game to learn on, and the way to a noisy channel."""

from collections.abc import Mapping

from effcom import registry
from effcom.checks import Unsupported
from effcom.game import Game
from effcom.tasks.tracking.base import Tracking
from effcom.teams import Policy, Team
from effcom_agents.coding import coded, plain, search
from effcom_agents.coding.schemes import Scheme
from effcom_agents.tracking import coding as tracking


def scripted(game: Game) -> dict[str, Policy]:
    """The roles that the task keeps from learning."""
    return {role: registry.team(game, name, [role])[role] for role, name in game.task.scripted.items()}


def noiseless(game: Game) -> Game:
    if not isinstance(game.task, Tracking):
        return plain.on_perfect_channel(game)
    return tracking.ideal_game(game)


def coded_team(game: Game, policies: Mapping[str, Policy], scheme: Scheme) -> Team:
    return (tracking if isinstance(game.task, Tracking) else coded).coded_team(game, policies, scheme)


def best_scheme(game: Game, policies: Mapping[str, Policy]) -> tuple[Scheme, str]:
    """With the choices that were made."""
    if isinstance(game.task, Tracking):
        if not tracking.tells_silence(game):
            raise Unsupported(
                f"the monitor cannot tell a learned silence from noise on {game.channel}: send in packets"
            )
        return tracking.best_scheme(game, policies["controller"]), ""
    design = search.best_design(game, policies)
    return design.scheme, str(design.choices)
