"""Joint and separate learning with the compiled PPO."""

from typing import Any

from effcom import symbols
from effcom.checks import Unsupported
from effcom.evaluation.sampled import Progress
from effcom.game import Game
from effcom.teams import Policy
from effcom_agents import designs
from effcom_agents.coding import schemes
from effcom_agents.coding.plain import coded_link, obeying
from effcom_agents.learning import ppo
from effcom_agents.learning.defaults import ppo_settings
from effcom_agents.learning.teams import LearnedTeam


def joint_ppo(game: Game, steps: int, seed: int = 0, progress: Progress | None = None, **settings: Any) -> LearnedTeam:
    """Learn what to say and what to do together, on the noisy channel. `settings` are `PPOSettings`."""
    chosen = ppo.PPOSettings(**ppo_settings(game) | settings)
    networks = ppo.train(game, steps, seed, chosen, designs.scripted(game), progress)
    return LearnedTeam(game, networks, None, _record("joint-ppo", steps, seed, chosen)).acting(None)


def separate_ppo(
    game: Game, steps: int, seed: int = 0, progress: Progress | None = None, **settings: Any
) -> LearnedTeam:
    """Learn on the perfect channel, then add the best task-blind quantiser and code.

    Where the payload is the receiver's move, the receiver obeys and only the sender has to learn.
    """
    link, perfect = coded_link(game), designs.noiseless(game)
    payload = perfect.task.payload(link)
    if symbols.is_finite(payload) and not schemes.is_direct(game.channel, payload):
        schemes.for_digits(game.channel, symbols.radices(payload))  # a game that has no code is refused before training
    chosen = ppo.PPOSettings(**ppo_settings(game) | settings)
    fixed: dict[str, Policy]
    try:
        fixed = designs.scripted(perfect) or {receiver: obeying(game, receiver) for receiver in link.receivers}
    except Unsupported:
        fixed = {}
    networks = ppo.train(perfect, steps, seed, chosen, fixed, progress)
    return recode(LearnedTeam(perfect, networks, None, _record("separate-ppo", steps, seed, chosen)), game)


def recode(team: LearnedTeam, game: Game) -> LearnedTeam:
    """A separate team on another channel. Its training never saw a channel, so it need not be repeated."""
    networks = {agent: network.replace(greedy=True) for agent, network in team.networks.items()}
    scheme, choices = designs.best_scheme(game, networks)
    return LearnedTeam(game, networks, scheme, team.training | {"design": choices}).acting(None)


def _record(method: str, steps: int, seed: int, settings: ppo.PPOSettings) -> dict[str, Any]:
    played = -(-int(steps) // settings.batch) * settings.batch
    return {"method": method, "steps": played, "seed": int(seed), "settings": settings.settings()}
