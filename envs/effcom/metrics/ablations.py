"""What a team's return owes to its messages, and to its partners."""

from collections.abc import Collection, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from effcom import checks, registry
from effcom.evaluation import Estimate, evaluate
from effcom.game import Game
from effcom.metrics.transcripts import Said, saying, seated, transcribe
from effcom.noise import Draws, Noise, below
from effcom.settings import traced
from effcom.teams import Policy, Team


class _Scrambled(Policy):
    """Moves as the inner policy does, but says things that it said elsewhere."""

    inner: Policy = traced()
    game: Game = traced()
    pools: dict[str, Said] = traced()  # by link
    sender: str

    @property
    def draws(self) -> Draws:
        return self.inner.draws._replace(uniform=self.inner.draws.uniform + len(self.pools))

    def start(self) -> Any:
        return self.inner.start()

    def act(self, observation: Array, memory: Any, noise: Noise) -> tuple[Any, Any]:
        own, picks = jnp.split(noise.uniform, [self.inner.draws.uniform])
        action, memory = self.inner.act(observation, memory, noise._replace(uniform=own))
        for (name, pool), pick in zip(self.pools.items(), picks, strict=True):
            said = jax.tree.map(jnp.asarray, pool).take(below(pick, len(pool.sent)))
            action = saying(self.game, self.game.wiring.links[name], self.sender, action, said)
        return action, memory


def _scrambled(game: Game, team: Team, seed: int) -> Team:
    transcript, policies = transcribe(game, team, seed, None)[0], dict(team)
    for sender in game.senders:
        pools = {link: transcript.pool(link, sender) for link, who in transcript.said if who == sender}
        policies[sender] = _Scrambled(team[sender], game, pools, sender)
    return Team(policies)


def return_lost(game: Game, team: Any, how: str = "muted", episodes: int | None = None, seed: int = 0) -> Estimate:
    """How far the task's return falls when the same policies lose their messages.

    "muted" makes every channel dead. "scrambled" has each sender say what it said in some other slot, so listeners
    hear nothing unusual. The interval is the sum of the two scores', which holds however they are correlated.
    """
    checks.choice("how", how, ("muted", "scrambled"))
    game, team = seated(game, team)
    cut, players = (game.muted(), team) if how == "muted" else (game, _scrambled(game, team, seed))
    lost = evaluate(cut, players, episodes, seed)["task_return"]
    kept = evaluate(game, team, episodes, seed)["task_return"]
    return Estimate(mean=kept["mean"] - lost["mean"], low=kept["low"] - lost["high"], high=kept["high"] - lost["low"])


def cross_play(
    game: Game, teams: Sequence[Any], agents: Collection[str] | None = None, episodes: int | None = None, seed: int = 0
) -> list[list[Estimate]]:
    """At [i][j], the return when team i plays `agents`, by default the first sender, and team j the others."""
    if isinstance(teams, str) or isinstance(agents, str):
        raise TypeError("teams and agents are each a list, even of one")
    swapped = {checks.choice("agent", agent, game.agents) for agent in (game.senders[:1] if agents is None else agents)}
    if not 0 < len(swapped) < len(game.agents):
        raise ValueError(f"agents must name some but not all of {list(game.agents)}")
    players = [registry.team(game, team) for team in teams]

    def score(first: Team, second: Team) -> Estimate:
        return evaluate(game, {**second, **{agent: first[agent] for agent in swapped}}, episodes, seed)["return"]

    return [[score(first, second) for second in players] for first in players]
