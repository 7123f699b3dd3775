import csv
import json

import numpy as np
import pytest
from PIL import Image
from scipy import stats

from effcom_baselines import methods
from effcom_baselines.arguments import items
from effcom_baselines.cli import main
from effcom_baselines.comparison import results

ROBOT = "GuidedRobot-v0"
TINY = "joint-ppo(hidden=[8], num_envs=64)"


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def scored(capsys, *arguments):
    capsys.readouterr()
    assert main(["eval", ROBOT, "--json", *map(str, arguments)]) == 0
    return json.loads(capsys.readouterr().out)


def test_list_and_info(capsys):
    assert main(["list"]) == main(["info", ROBOT, "--set", "size=5", "--channel", "bec(n=8, p=0.25)"]) == 0
    printed = capsys.readouterr().out
    for text in (
        ROBOT,
        "gilbert_elliott",
        "planned",
        "joint-sb3",
        "heard [0:8], arrived [8:16]",
        "0.7500 bits",
    ):
        assert text in printed


def test_eval_prints_one_object(capsys):
    exact = scored(capsys, "--team", "aware", "--exact", "--channel", "bsc(n=7, p=0.2)")
    assert exact["metrics"]["steps"] == pytest.approx(dict.fromkeys(("mean", "low", "high"), 4.52592), abs=1e-5)
    sampled = scored(capsys, "--team", "perfect", "--episodes", "2e3", "--seed", 4, "--set", "size=3", "slip=0.1")
    assert (sampled["exact"], sampled["episodes"], sampled["channel"]) == (False, 2000, "perfect()")
    assert sampled["return"]["low"] < sampled["return"]["mean"] < sampled["return"]["high"]
    assert main(["eval", ROBOT, "--team", "random", "--set", "max_steps=1", "--episodes", "50"]) == 0
    assert "hit the time limit" in capsys.readouterr().out


def test_train_saves_a_team_that_eval_scores_on_its_own_game(tmp_path, capsys):
    out = tmp_path / "my [team]"
    train = ["train", ROBOT, "--method", TINY, "--steps", "2000", "--out", str(out), "--set", "size=3"]
    assert main([*train, "--channel", "bsc(5, 0.02)"]) == 0
    assert f"Trained for 2,048 slots and saved in {out}" in capsys.readouterr().out
    settings = scored(capsys, "--team", out, "--exact", "--set", "slip=0.1")["game"]["settings"]
    assert (settings["size"], settings["slip"], settings["channel"]) == (3, 0.1, "bsc(n=5, p=0.02)")
    before = (out / "weights.npz").read_bytes()
    assert main(train) == 2
    assert "pass --overwrite" in capsys.readouterr().err
    assert (out / "weights.npz").read_bytes() == before
    assert main([*train, "--overwrite"]) == 0
    assert (out / "weights.npz").read_bytes() != before


def test_compare_on_two_workers(tmp_path, capsys):
    command = [
        "compare",
        ROBOT,
        "--set",
        "size=3",
        "--sweep",
        "p=0,0.1,0.2",
        "--train-at",
        "0.1,0.2",
        "--seeds",
        "2",
    ]
    command += [
        "--methods",
        f"{TINY},separate-ppo(hidden=8)",
        "--steps",
        "20000",
        "--out",
        str(tmp_path),
        "--jobs",
        "2",
    ]
    assert main(command) == 0
    assert "vs tuned" in capsys.readouterr().out
    runs = rows(tmp_path / "results.csv")
    assert len(runs) == 3 * 7 + 2 * 2 * 2
    for run in (run for run in runs if run["seed"] == "1" and run["p"] == "0.2"):
        again = scored(capsys, "--team", tmp_path / run["folder"], "--exact")
        assert (again["metrics"]["steps"]["mean"], again["channel"]) == (
            pytest.approx(float(run["steps"])),
            "bsc(n=7, p=0.2)",
        )
    summary = {(row["p"], row["team"]): row for row in rows(tmp_path / "summary.csv")}
    seeds = [float(run["steps"]) for run in runs if (run["p"], run["team"]) == ("0.1", TINY)]
    expected = stats.ttest_1samp(seeds, 0).confidence_interval()
    assert [float(summary["0.1", TINY][f"steps_{end}"]) for end in ("low", "high")] == pytest.approx(list(expected))
    assert [summary["0.1", team]["effectiveness"] for team in ("uncoded", "perfect")] == ["0.0", "1.0"]
    assert summary["0", "separate"]["effectiveness"] == ""
    with Image.open(tmp_path / "comparison.png") as figure, Image.open(tmp_path / "episode.gif") as gif:
        assert np.asarray(figure).std() > 0
        assert gif.n_frames >= 10
    assert main(command) == 2
    assert rows(tmp_path / "results.csv") == runs


def test_compare_says_which_rungs_it_left_out_and_survives_a_failed_run(tmp_path, capsys, monkeypatch):
    def failing(method, game, steps, seed, progress):
        progress(0, 1)
        raise RuntimeError("out of memory")

    monkeypatch.setattr(methods, "train", failing)
    command = [
        "compare",
        ROBOT,
        "--set",
        "size=3",
        "--channel",
        "awgn(4)",
        "--sweep",
        "snr_db=-3",
        "--jobs",
        "1",
    ]
    assert main([*command, "--methods", "joint-ppo,random", "--seeds", "1", "--out", str(tmp_path)]) == 1
    printed = capsys.readouterr()
    assert "Left out: this game has no 'aware' team" in printed.out
    assert "joint-ppo with seed 0 at snr_db=-3 failed: out of memory" in printed.err
    assert {row["team"]: row["exact"] for row in rows(tmp_path / "results.csv")} == {
        "silent": "True",
        "uncoded": "False",
        "separate": "False",
        "random": "False",
        "perfect": "True",
    }


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("info GuidedRobot", "Did you mean 'GuidedRobot-v0'"),
        ("info GuidedRobot-v0 --set size", "--set takes KEY=VALUE"),
        ("info GuidedRobot-v0 --set size=10**6", "size must be a whole number from 2 to 128"),
        ("info GuidedRobot-v0 --set size=3 size=4", "given twice"),
        ("eval GuidedRobot-v0 --team separate --channel bsc(p=1.5)", "p must be a number from 0 to 1"),
        ("eval GuidedRobot-v0 --team separate --set size=128 --exact", "too large for memory"),
        ("eval GuidedRobot-v0 --team separate --episodes 1", "episodes must be a whole number from 2"),
        ("train GuidedRobot-v0 --method joint --out OUT", "Did you mean 'joint-"),
        (
            "train GuidedRobot-v0 --method joint-ppo --steps 0 --out OUT",
            "steps must be a whole number from 1",
        ),
        ("train GuidedRobot-v0 --method joint-ppo --seed -1 --out OUT", "seed must be a whole number from 0"),
        ("compare GuidedRobot-v0 --sweep p=0.1,1.5 --out OUT", "p must be a number from 0 to 1"),
        ("compare GuidedRobot-v0 --sweep pp=0.1 --out OUT", "Did you mean 'p'"),
        ("compare GuidedRobot-v0 --sweep p=0.1 --train-at 0.2 --out OUT", "takes values from the sweep"),
        (
            "compare GuidedRobot-v0 --sweep p=0.1 --methods joint-ppo(gama=1) --out OUT",
            "Did you mean 'gamma'",
        ),
        ("bench --only gyn", "Did you mean 'gym'"),
    ],
)
def test_mistakes_are_named_before_any_work(arguments, complaint, tmp_path, capsys):
    assert main(arguments.replace("OUT", str(tmp_path / "out")).split()) == 2
    assert complaint in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_missing_extra_gives_the_install_line(fresh_python):
    printed = fresh_python("""
        import sys
        sys.modules["stable_baselines3"] = None
        sys.stderr = sys.stdout
        from effcom_baselines.cli import main
        print(main("train GuidedRobot-v0 --method joint-sb3 --out out".split()))
    """)
    assert printed.endswith('pip install ".[sb3]"\n2\n')


def test_lists_split_outside_brackets():
    assert items(" a(x=[1, 2], y=3), b ,") == ["a(x=[1, 2], y=3)", "b"]


def test_text_in_a_csv_stays_text():
    assert results.as_csv([{"=name": "@team", "value": -1.5}]) == b"'=name,value\n'@team,-1.5\n"


def test_tradeoff_writes_a_point_for_each_team(tmp_path, capsys):
    arguments = ["tradeoff", "RandomWalkTracking-v0", "--rates", "0.1,0.5", "--episodes", "256", "--out", str(tmp_path)]
    assert main([*arguments, "--channel", "packet(loss=0.3)"]) == 0
    found = {row["team"]: row for row in rows(tmp_path / "tradeoff.csv")}
    assert float(found["optimal(rate=0.1)"]["absolute"]) == pytest.approx(0.91836, abs=0.01)
    assert float(found["uniform(period=2)"]["send_rate"]) == pytest.approx(0.5)
    assert Image.open(tmp_path / "tradeoff.png").width > 500
    assert main(arguments) == main(["tradeoff", ROBOT, "--out", str(tmp_path / "other")]) == 2
    assert "for tracking tasks" in capsys.readouterr().err


def test_info_lists_and_draws_a_codebook(capsys, tmp_path):
    arguments = ["info", ROBOT, "--channel", "bsc(n=4, p=0)", "--team", "uncoded", "--out", str(tmp_path)]
    assert main(arguments) == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines() if line.rstrip().endswith("(100%)")]
    assert sorted(int(move) for _, _, move, _ in rows) == list(range(16))
    assert all(int(word, 2) == int(move) for word, _, move, _ in rows)
    assert Image.open(tmp_path / "protocol.png").width > 500
    assert main(arguments) == 2
    assert "--overwrite" in capsys.readouterr().err
