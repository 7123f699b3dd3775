import numpy as np
import pytest
from scipy.sparse import csgraph

import effcom


def score(team, exact=True, **settings):
    return effcom.evaluate(effcom.make("GuidedMaze-v0", **settings), team, 100_000, exact=exact)


def test_walls_fires_and_doors():
    env = effcom.make("GuidedMaze-v0", maze="x.D/###", channel="perfect", burn=4).gym(render_mode="ansi")
    env.reset(seed=0)
    assert [env.step(move)[1:3] for move in (3, 1, 2)] == [(-1, False), (-1, False), (-5, False)]
    assert "x W O" in env.render()
    assert "into a fire" in env.render()
    _, reward, terminated, _, info = env.step(0)
    assert (reward, terminated, info["steps"], info["burns"]) == (10, True, 4, 1)


def test_perfect_walks_shortest_paths():
    grid = np.array([list(row) for row in effcom.make("GuidedMaze-v0").task.maze])
    cells = np.argwhere(np.isin(grid, (".", "D")))
    distances = csgraph.shortest_path(np.abs(cells[:, None] - cells).sum(-1) == 1)[grid[tuple(cells.T)] == "D"]
    assert score("perfect")["metrics"]["steps"]["mean"] == pytest.approx(distances[distances > 0].mean())


def test_context_beats_the_best_found_without_it_at_equal_uses():
    using, ignoring = score("planned(restarts=2)"), score("planned(context=False)")
    assert using["return"]["mean"] > ignoring["return"]["mean"] + 5
    assert using["uses"]["mean"] < ignoring["uses"]["mean"]
    assert using["metrics"]["burns"]["mean"] < 1e-6 < 0.3 < ignoring["metrics"]["burns"]["mean"]
    assert score("planned", agent_sees="nothing")["return"]["mean"] == pytest.approx(ignoring["return"]["mean"])
    sampled = score("planned(restarts=2)", exact=False)["return"]
    assert abs(sampled["mean"] - using["return"]["mean"]) < sampled["high"] - sampled["low"]


def test_the_ladder_is_in_order_and_sends_the_goal():
    ladder = [
        score(team) for team in ("silent", "uncoded", "separate", "aware", "tuned", "planned(restarts=2)", "perfect")
    ]
    returns = [rung["return"]["mean"] for rung in ladder]
    assert (np.diff(returns) > -1e-9).all()
    assert "sends=state" in ladder[2]["policy"]


def test_an_agent_that_sees_everything_needs_no_channel():
    for team in ("silent", "separate"):
        found = score(team, agent_sees="everything", channel="bsc(2, 0.5)")["return"]["mean"]
        assert found == pytest.approx(score("perfect")["return"]["mean"])


@pytest.mark.parametrize(
    ("maze", "message"),
    [
        ("D../..", "equally long"),
        ("...", "needs a door"),
        ("D.q", "holds 'q'"),
        ("D.#.", "row 1 and column 4"),
        (5, "list of rows"),
    ],
)
def test_a_bad_map_is_refused(maze, message):
    with pytest.raises(ValueError, match=message):
        effcom.make("GuidedMaze-v0", maze=maze)
