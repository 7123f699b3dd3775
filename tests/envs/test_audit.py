"""Planted leaks. That honest games pass is among the conformance checks."""

from typing import NamedTuple

import jax.numpy as jnp
import pytest

import effcom
from effcom import Game, LeakError, Outcome
from effcom.tasks.control.guided_robot import GuidedRobot
from sketches import UNIT, Tracking


class Peeking(GuidedRobot):
    def fields(self, agent):
        return {"hint": UNIT} if agent == "agent" else super().fields(agent)

    def see(self, world, agent):
        return {"hint": world.treasure.x > 5} if agent == "agent" else super().see(world, agent)


class Notes(NamedTuple):
    bit: jnp.ndarray
    fresh: jnp.ndarray
    stale: jnp.ndarray


class Remembering(Tracking):
    """Shows the agent something of two slots ago."""

    def fields(self, agent):
        return {"bit": UNIT} if agent == "controller" else {"note": UNIT}

    def start(self, noise):
        return Notes(super().start(noise).bit, jnp.float32(0), jnp.float32(0))

    def see(self, world, agent):
        return {"bit": world.bit, "note": world.stale}

    def step(self, world, moves, reports, noise):
        metrics = dict.fromkeys(self.metrics, 0)
        return Outcome(Notes(world.bit, self.noted(world, reports), world.fresh), 0, metrics=metrics)


class ReportsEnergy(Remembering):
    def noted(self, world, reports):
        return reports["update"].energy[0]


class CopiesSecret(Remembering):
    def noted(self, world, reports):
        return world.bit


def test_a_passed_audit_says_what_it_varied():
    assert effcom.audit(effcom.make("GuidedRobot-v0")) == (("controller",), ("scout", "treasure"), 256 * 64)


@pytest.mark.parametrize(
    ("task", "leak"),
    [
        (Peeking(), "'agent' learns of the secret 'treasure' through 'hint'"),
        (ReportsEnergy(), "'agent' learns of what 'controller' transmits through 'note'"),
        (CopiesSecret(), "'agent' learns of the secret 'bit' through 'note'"),
    ],
)
def test_planted_leaks_are_named(task, leak):
    with pytest.raises(LeakError, match=leak):
        effcom.audit(Game(task, "bec"))


def test_a_policy_cannot_smuggle_reals_through_bits():
    game = effcom.make("GuidedRobot-v0", channel="bsc(n=2, p=0)")
    state, valid = game.act(game.start(0), 0, {"controller": jnp.array([0.37, 5.0])})
    assert game.observe(state, "agent").tolist() == [0, 1]
    assert not valid["controller"]
