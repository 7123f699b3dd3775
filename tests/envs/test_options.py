"""Every setting of every task changes some output."""

import jax
import numpy as np
import pytest

import effcom
from effcom.settings import fingerprint

# For each task, a base on which all its settings matter, and another value for each.
CONTROL = {"agent_sees": "everything", "max_steps": 3}
TRACKING = {"cost": "nonlinear_aoi", "sample_cost": 1, "age_penalty": "logarithmic", "age_scale": 2, "max_steps": 3}
SLOTTED = TRACKING | {"order": "send-first", "sampling": "separate"}
SERVED = {"sigma": 2, "service": "deterministic", "service_time": 2}
CASES = {
    "GuidedRobot-v0": (
        {},
        {
            "size": 4,
            "slip": 0.5,
            "max_steps": 3,
            "timing": "simultaneous",
            "feedback": "output",
            "messages": "discrete",
        },
    ),
    "GuidedMaze-v0": ({"channel": "perfect"}, CONTROL | {"maze": "D.x/..D", "burn": 1}),
    "RemoteCartPole-v0": ({"channel": "perfect"}, CONTROL | {"sends": "state"}),
    "RemotePendulum-v0": ({"channel": "perfect"}, CONTROL | {"g": 5}),
    "RemoteLQG-v0": ({"channel": "perfect"}, CONTROL | dict.fromkeys(("a", "b", "q", "r", "sigma", "bound"), 2)),
    "MarkovTracking-v0": (
        {},
        SLOTTED
        | {"states": 4, "p": 0.4, "transition": np.eye(3), "actuation": np.eye(3), "monitor": "map"}
        | {"ack_delay": 1, "ack_loss": 0.5, "feedback": "none"},
    ),
    "RandomWalkTracking-v0": ({}, {"p": 0.1}),
    "GaussMarkovTracking-v0": (
        {},
        {"a": 0.5, "sigma": 2, "measurement_noise": 1, "tolerance": 3, "monitor": "hold-last"},
    ),
    "FadingPowerControl-v0": (
        {},
        {"powers": (1, 2, 3), "fading": np.eye(2), "gains": (1, 1), "losses": np.eye(2, 3), "csi": "late"},
    ),
    "EnergyHarvesting-v0": ({"harvest": 0.7}, {"time": "continuous", "battery": 1, "harvest": 0.1}),
    "AgeQueue-v0": (
        {"arrival_rate": 5, "queue": 2},
        SERVED
        | {
            "arrivals": "periodic",
            "arrival_rate": 1,
            "discipline": "lcfs",
            "preempt": True,
            "queue": 1,
            "drop": "oldest",
        },
    ),
    "WienerSampling-v0": ({}, {"max_wait": 2, "max_threshold": 1}),
    "SensorScheduling-v0": ({}, {"sources": 3, "success": 1, "weights": (1, 2)}),
}


def outputs(id, **settings):
    return fingerprint(jax.device_get(effcom.rollout(effcom.make(id, **settings), "random", 0, 4, 60)))


@pytest.mark.parametrize("id", effcom.ids())
def test_every_option_changes_some_output(id):
    base, changes = CASES[id]
    # A setting that tasks inherit is tried on one of them.
    assert set(effcom.make(id).task.setting_names()) <= {name for _, tried in CASES.values() for name in tried}
    plain = outputs(id, **base)
    assert [name for name, value in changes.items() if outputs(id, **base | {name: value}) == plain] == []
