"""The team `optimal`: where theory gives the best design for a linear plant, and why not elsewhere."""

import jax
import numpy as np

from effcom import channels, checks, symbols
from effcom.channels.gaussian import AdditiveGaussian
from effcom.channels.packets import PacketErasure
from effcom.checks import Unsupported
from effcom.game import Game
from effcom.tasks.control.lqg import RemoteLQG
from effcom.teams import Policy, Team
from effcom_agents.control.lqg import Innovation, Kalman, Linear, Predictor, Regulator
from effcom_agents.control.riccati import Plant, radius
from effcom_agents.planning.policies import Constant

_Design = tuple[Policy, Policy, str]  # the controller, the agent and the note


def optimal(game: Game, on_loss: str = "zero") -> Team:
    """The least long-run cost of a linear plant, where theory gives it.

    That is on any channel if the agent sees the whole state; on `perfect` and `packet`; and, for a scalar plant,
    on one real `awgn` use with average power and feedback="output". When a packet is lost, the agent applies
    no control (on_loss="zero", the textbook model) or acts on its own prediction ("predict", which does better).
    """
    checks.choice("on_loss", on_loss, ("zero", "predict"))
    try:
        controller, agent, note = _design(game, on_loss == "predict")
    except Unsupported as reason:
        raise Unsupported(f"this game has no 'optimal' team: {reason}") from None
    policies = jax.tree.map(lambda leaf: np.asarray(leaf, np.float32), {"controller": controller, "agent": agent})
    return Team(policies, note, {name: game.signature(name) for name in game.agents})


def _design(game: Game, predict: bool) -> _Design:
    task, channel = game.task, game.channel
    if not isinstance(task, RemoteLQG):
        raise Unsupported('theory gives one only for RemoteLQG-v0; "perfect" is the ceiling of other tasks')
    plant, delayed = Plant.of(task), game.timing == "simultaneous"
    if not task.unshared.any():
        plant.check_direct(gain := plant.gain())
        space = game.action_space("controller")
        return Constant(np.zeros(symbols.shape(space))), Linear(-gain, task.bound), "proved"
    lossy = isinstance(channel, PacketErasure)
    loss, exact = channel.loss if lossy else 0.0, isinstance(channel.channel if lossy else channel, channels.Perfect)
    # A partial view adds nothing only if every control arrives at once and unchanged.
    if task.agent_sees != "nothing" and (not exact or loss or delayed or task.sends == "state"):
        raise Unsupported('none is built for an agent with a partial view: set agent_sees to "nothing" or "everything"')
    if isinstance(channel, AdditiveGaussian):
        return _through_noise(game, plant, delayed)
    if not exact:
        raise Unsupported(f'none is known on {channel}: use "perfect", "packet(loss=...)" or "awgn(n=1, snr_db=...)"')
    if loss and delayed and not predict:
        raise Unsupported('with a delay the agent must predict: use optimal(on_loss="predict") or timing="turns"')
    return _through_packets(game, plant, loss, delayed, predict=delayed or (predict and loss > 0))


def _through_packets(game: Game, plant: Plant, loss: float, delayed: bool, predict: bool) -> _Design:
    task, layout, growth = game.task, game.layout("agent"), radius(plant.a)
    if loss * growth**2 >= 1:
        plant.gain()  # the plant itself may be at fault
        raise Unsupported(f"no team keeps this plant stable from a critical loss of {growth**-2:.5g}: lower the loss")
    gain = plant.gain(0 if predict else loss)
    as_state = task.settings()["sends"] == "state"
    encoder = np.eye(len(plant.a)) if as_state else -gain
    controller, heard = Linear(encoder, plant.bound), layout["heard"].start
    caveat = "; the cost's tail is too heavy for sampled means" * (loss * growth**4 >= 1)
    if not predict:
        plant.check_direct(gain, loss)
        agent = Linear(-gain if as_state else np.eye(len(gain)), plant.bound, heard)
        return controller, agent, "proved" + " for an agent that applies zero on loss" * (loss > 0) + caveat
    decoder, ahead = np.linalg.pinv(encoder, rtol=1e-4), encoder @ plant.a
    if not np.allclose(ahead @ decoder @ encoder, ahead, rtol=0, atol=1e-6 * np.abs(ahead).max()):
        raise Unsupported('a control does not tell the agent enough to predict the next one: set sends="state"')
    plant.check_estimated(gain, loss, delayed)
    regulator = Regulator(plant.a, plant.b, gain, delayed)
    return controller, Predictor(regulator, decoder, heard, layout["arrived"].start), "proved" + caveat


def _through_noise(game: Game, plant: Plant, delayed: bool) -> _Design:
    """A Gaussian error sent at full power meets both the channel's capacity and its own rate-distortion bound."""
    channel = game.channel
    if len(plant.a) > 1:
        raise Unsupported('on awgn it is known only for a scalar state: for matrices use "perfect" or "packet"')
    if (channel.n, channel.power) != (1, "average"):
        raise Unsupported(f'on awgn it needs n=1, input="real" and power="average", got {channel}')
    if game.feedback != "output":
        raise Unsupported('on awgn the controller must know what the agent heard: set feedback="output"')
    gain, kept, growth = plant.gain(), 1 / (1 + 10 ** (channel.snr_db / 10)), radius(plant.a)
    if kept * growth**2 >= 1:
        least = 10 * np.log10(growth**2 - 1)
        raise Unsupported(f"no team keeps this plant stable unless 1 + SNR > a^2: raise snr_db above {least:.4g}")
    plant.check_estimated(gain, kept, delayed)
    regulator, heard = Regulator(plant.a, plant.b, gain, delayed), game.layout("agent")["heard"].start
    agent = Kalman(regulator, plant.w[0], np.array(kept), heard, late=delayed)
    return Innovation(agent.replace(heard=game.layout("controller")["echo"].start, late=True)), agent, "proved"
