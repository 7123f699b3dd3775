"""Decision problems over noisy channels, for research on effective communication."""

from importlib.metadata import version

from effcom import channels, metrics, theory
from effcom.auditing import LeakError, audit
from effcom.checks import OverBudget, Unsupported
from effcom.evaluation import effectiveness, evaluate
from effcom.game import Game
from effcom.noise import Draws, Noise
from effcom.registry import ids, make, register, register_team, team
from effcom.rollouts import rollout
from effcom.settings import traced
from effcom.task import Enumeration, Gate, Link, Outcome, Phase, Report, Task
from effcom.tasks.remote import remote
from effcom.teams import Policy, Team

__version__ = version("effcom")
__all__ = [
    "Draws",
    "Enumeration",
    "Game",
    "Gate",
    "LeakError",
    "Link",
    "Noise",
    "Outcome",
    "OverBudget",
    "Phase",
    "Policy",
    "Report",
    "Task",
    "Team",
    "Unsupported",
    "audit",
    "channels",
    "effectiveness",
    "evaluate",
    "ids",
    "make",
    "metrics",
    "register",
    "register_team",
    "remote",
    "rollout",
    "team",
    "theory",
    "traced",
]

register("GuidedRobot-v0", "effcom.tasks.control.guided_robot:GuidedRobot", channel="bsc(n=7, p=0.1)")
register("GuidedMaze-v0", "effcom.tasks.control.guided_maze:GuidedMaze", channel="bsc(n=2, p=0.1)")
register("RemoteCartPole-v0", "effcom.tasks.control.cart_pole:RemoteCartPole", channel="bsc(n=3, p=0.3)")
register("RemotePendulum-v0", "effcom.tasks.control.pendulum:RemotePendulum", channel="awgn(n=1, snr_db=5)")
register("RemoteLQG-v0", "effcom.tasks.control.lqg:RemoteLQG", channel="awgn(n=1, snr_db=10)")
for _id, _task, _channel in (
    ("MarkovTracking-v0", "markov:MarkovTracking", "packet(loss=0.1)"),
    ("RandomWalkTracking-v0", "random_walk:RandomWalkTracking", "packet(loss=0.1)"),
    ("GaussMarkovTracking-v0", "gauss_markov:GaussMarkovTracking", "packet(loss=0.1)"),
    ("FadingPowerControl-v0", "power_control:FadingPowerControl", "perfect"),
    ("EnergyHarvesting-v0", "harvesting:EnergyHarvesting", "perfect"),
    ("AgeQueue-v0", "age_queue:AgeQueue", "perfect"),
    ("WienerSampling-v0", "waiting:WienerSampling", "perfect"),
    ("SensorScheduling-v0", "scheduling:SensorScheduling", "perfect"),
):
    register(_id, f"effcom.tasks.tracking.{_task}", _channel)

register_team("random", "effcom.registry:random_team")
register_team("obey", "effcom_agents.ladder:obey")
register_team("silent", "effcom_agents.ladder:silent", channel="dead(perfect())")
register_team("uncoded", "effcom_agents.ladder:uncoded")
register_team("separate", "effcom_agents.ladder:separate")
register_team("aware", "effcom_agents.ladder:aware")
register_team("tuned", "effcom_agents.ladder:tuned")
register_team("planned", "effcom_agents.ladder:planned")
register_team("perfect", "effcom_agents.ladder:perfect", channel="perfect")
register_team("optimal", "effcom_agents.control.optimal:optimal")
_SCHEDULES = (
    "always uniform age-aware source-aware semantics-aware threshold randomised whittle max-weight oldest-first"
)
for _name in _SCHEDULES.split():
    register_team(_name, f"effcom_agents.tracking.schedules:{_name.replace('-', '_')}")
