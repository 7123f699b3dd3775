"""What all tracking tasks share: a sensor (the controller) that updates a monitor (the agent) over one link."""

import copy
import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from gymnasium import spaces
from jax import Array

from effcom import checks
from effcom.settings import traced
from effcom.task import Link, Phase, Task
from effcom.tasks.tracking import ages

LINK = "update"
LARGEST = 2.0**24  # float32 holds every whole number up to here, so ages and walks stay exact
MAX_STEPS = 10**7
AGE_METRICS = ("aoi", "peak_aoi", "nonlinear_aoi", "voi")
_RATES = ("send_rate", "sample_rate", "energy")
_TEAMS = ("obey", "silent", "separate", "aware", "optimal", "perfect")


def setting(default: Any) -> Any:
    """A setting that tasks inherit. It is given by name, so that a task's own come first."""
    return dataclasses.field(default=default, kw_only=True)


def number(default: float) -> Any:
    return dataclasses.field(default=default, kw_only=True, metadata=traced().metadata)


def counter(size: int = 1, high: float = LARGEST) -> spaces.Box:
    return spaces.Box(0, high, (size,))


class Tracking(Task):
    cost: str = setting("aoi")
    monitor: str = setting("hold-last")
    sample_cost: float = number(0.0)
    age_penalty: str = setting("quadratic")
    age_scale: float = number(1.0)
    max_steps: int = setting(2000)
    channel_traits: frozenset[str] = dataclasses.field(default=frozenset({"payload", "idle", "ack"}), init=False)

    monitors: ClassVar[tuple[str, ...]] = ("hold-last",)
    partners: ClassVar = {"controller": "obey", "agent": "separate"}
    teams: ClassVar = {name: f"effcom_agents.tracking.ladder:{name}" for name in _TEAMS}
    solver: ClassVar = "effcom.tasks.tracking.solving"
    ladder: ClassVar = ("silent", "separate", "aware", "optimal", "perfect")
    drawing: ClassVar = {
        "rgb_array": "effcom.tasks.tracking.drawing:picture",
        "ansi": "effcom.tasks.tracking.drawing:text",
    }

    def __post_init__(self) -> None:
        self.check("cost", checks.choice, self.costs)
        self.check("monitor", checks.choice, (*self.monitors, "learned"))
        self.check("sample_cost", checks.real, 0, 1e12)
        self.check("age_penalty", checks.choice, ages.PENALTIES)
        self.check("age_scale", checks.real, 1e-6, 100)
        self.check("max_steps", checks.integer, 1, MAX_STEPS)

    def bind(self, traits: frozenset[str]) -> Self:
        bound = copy.copy(self)
        vars(bound)["channel_traits"] = traits & {"payload", "idle", "ack", "delay"}
        return bound

    @property
    def ideal(self) -> bool:
        """Packets carry the sample itself. Otherwise the controller writes the channel's symbols."""
        return "payload" in self.channel_traits

    @property
    def rule(self) -> str:
        """The monitor that scripted teams use, and that the controller's view assumes."""
        return self.monitors[0] if self.monitor == "learned" else self.monitor

    @property
    def late(self) -> int:
        """Moves of the source between sending and scoring."""
        return 0

    @property
    def costs(self) -> tuple[str, ...]:
        raise NotImplementedError

    @property
    def metrics(self) -> Mapping[str, str]:  # type: ignore[override]
        names = dict.fromkeys([self.cost, *self.costs, *_RATES])
        return {name: "peak" if name == "peak_aoi" else "long-run" for name in names}

    @property
    def feedback(self) -> str:  # type: ignore[override]
        return "ack" if "ack" in self.channel_traits else "none"

    @property
    def floor(self) -> str:  # type: ignore[override]
        """In silence, most of these costs grow with the time limit."""
        return "uniform"

    @property
    def scripted(self) -> Mapping[str, str]:  # type: ignore[override]
        return {"agent": "obey"} if self.ideal and self.monitor != "learned" else {}

    @property
    def secrets(self) -> Mapping[str, Mapping[str, tuple[str, ...]]]:  # type: ignore[override]
        return {"source": {"controller": tuple(self.fields("controller"))}}

    @property
    def estimates(self) -> spaces.Space:
        """The monitor's move."""
        return spaces.Box(-LARGEST, LARGEST, (1,))

    def payload(self, link: Link) -> spaces.Space:
        return self.estimates

    def phases(self, timing: str) -> tuple[Phase, ...]:
        if timing != "turns":
            raise ValueError('a tracking task has timing="turns": set its `order`, or delay the channel')
        return Phase(tuple(self.moves.keys() - {"agent"}), (LINK,)), Phase(movers=("agent",))

    def predict(self, value: Array, age: Any) -> Array:
        """The stated monitor's estimate, from a sample of this age."""
        return value

    def penalty(self, age: Array) -> Array:
        return ages.penalty(self.age_penalty, self.age_scale, age.astype(np.float32))
