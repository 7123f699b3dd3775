import hashlib
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import effcom
from effcom_agents import storage
from effcom_agents.learning.methods import joint_ppo
from sketches import SKETCHES

SAVED = Path(__file__).parent / "saved"
# Teams as format 1 wrote them, with the exact mean steps that they had then. Never regenerate these.
FORMAT_1 = {"format-1-joint": 2.133004, "format-1-separate": 1.519123}


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SAVED / "format-1-joint", tmp_path / "team")


def edit(folder, change):
    manifest = json.loads((folder / "team.json").read_text())
    change(manifest)
    (folder / "team.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize("name", FORMAT_1)
def test_released_formats_open_whole_and_save_again(name, tmp_path):
    team = storage.load(SAVED / name)
    team.save(tmp_path)
    again = storage.load(tmp_path)
    assert (dict(again), again.game, again.training) == (dict(team), team.game, team.training)
    steps = effcom.evaluate(team.game, SAVED / name, exact=True)["metrics"]["steps"]["mean"]
    assert steps == pytest.approx(FORMAT_1[name], rel=1e-5)


def test_a_team_of_an_unregistered_task_needs_its_game(tmp_path):
    game = SKETCHES["parity"]
    team = joint_ppo(game, 1, hidden=(4,))
    team.save(tmp_path)
    assert effcom.evaluate(game, tmp_path, 100) == effcom.evaluate(game, team, 100)
    with pytest.raises(ValueError, match="pass game="):
        storage.load(tmp_path)
    with pytest.raises(ValueError, match="was trained on None, not GuidedRobot-v0"):
        effcom.evaluate(effcom.make("GuidedRobot-v0"), tmp_path)


def test_saving_replaces_nothing_unasked(folder):
    other = storage.load(SAVED / "format-1-separate")
    with pytest.raises(FileExistsError, match=r"already holds team\.json"):
        other.save(folder)
    assert storage.load(folder).scheme is None
    other.save(folder, overwrite=True)
    assert storage.load(folder).scheme is not None


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (
            lambda f: (f / "weights.npz").write_bytes((f / "weights.npz").read_bytes()[:-9]),
            "weights.npz is damaged",
        ),
        (lambda f: (f / "team.json").write_text("{"), "team.json is damaged"),
        (lambda f: edit(f, lambda m: m.pop("networks")), "damaged: KeyError: 'networks'"),
        (lambda f: edit(f, lambda m: m.update(format=2)), "has format 2, and this effcom reads 1"),
        (lambda f: edit(f, lambda m: m["game"]["settings"].update(channel="bsc(3)")), "inputs and outputs"),
        (lambda f: edit(f, lambda m: m["game"].update(id="this:GuidedRobot-v0")), "cannot make its task"),
    ],
)
def test_damage_is_named(folder, damage, complaint):
    damage(folder)
    with pytest.raises(ValueError, match=complaint):
        storage.load(folder)


def test_pickled_arrays_are_refused(folder):
    np.savez(packed := io.BytesIO(), codebook=np.array([print], object))
    (folder / "weights.npz").write_bytes(packed.getvalue())
    edit(folder, lambda m: m.update(weights_sha256=hashlib.sha256(packed.getvalue()).hexdigest()))
    with pytest.raises(ValueError, match="allow_pickle"):
        storage.load(folder)
