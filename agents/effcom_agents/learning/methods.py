"""Joint and separate learning with the compiled PPO."""

from typing import Any

from effcom.checks import Unsupported
from effcom.evaluation.sampled import Progress
from effcom.game import Game
from effcom.teams import Policy
from effcom_agents.coding import codebooks
from effcom_agents.coding.coded import coded_link, obeying, on_perfect_channel, within_power
from effcom_agents.learning import ppo
from effcom_agents.learning.teams import LearnedTeam


def joint_ppo(game: Game, steps: int, seed: int = 0, progress: Progress | None = None, **settings: Any) -> LearnedTeam:
    """Learn what to say and what to do together, on the noisy channel. `settings` are `PPOSettings`."""
    chosen = ppo.PPOSettings(**settings)
    networks = ppo.train(game, steps, seed, chosen, progress=progress)
    return LearnedTeam(game, networks, None, _record("joint-ppo", steps, seed, chosen)).acting(None)


def separate_ppo(
    game: Game, steps: int, seed: int = 0, progress: Progress | None = None, **settings: Any
) -> LearnedTeam:
    """Learn on the perfect channel, then add the best task-blind code.

    Where the payload is the receiver's move, the receiver obeys and only the sender has to learn.
    """
    link, payloads = coded_link(game)
    codebooks.best(game.channel, payloads)  # a game that has no code is refused before training
    chosen = ppo.PPOSettings(**settings)
    fixed: dict[str, Policy]
    try:
        fixed = {receiver: obeying(game, receiver) for receiver in link.receivers}
    except Unsupported:
        fixed = {}
    perfect = on_perfect_channel(game)
    networks = ppo.train(perfect, steps, seed, chosen, fixed, progress)
    return recode(LearnedTeam(perfect, networks, None, _record("separate-ppo", steps, seed, chosen)), game)


def recode(team: LearnedTeam, game: Game) -> LearnedTeam:
    """A separate team on another channel. Its training never saw a channel, so it need not be repeated."""
    plain = {agent: team.networks.get(agent) or obeying(game, agent) for agent in game.agents}
    codebook = within_power(game, plain, codebooks.best(game.channel, coded_link(game)[1]))
    return LearnedTeam(game, team.networks, codebook, team.training).acting(None)


def _record(method: str, steps: int, seed: int, settings: ppo.PPOSettings) -> dict[str, Any]:
    played = -(-int(steps) // settings.batch) * settings.batch
    return {"method": method, "steps": played, "seed": int(seed), "settings": settings.settings()}
