"""The harness, on a clock of its own. The timings themselves are for `effcom bench`."""

import types

import pytest

from effcom_baselines.bench import paths, timing
from effcom_baselines.commands import bench


def test_ratios_are_against_the_fastest_peer_and_leave_out_the_first_call(monkeypatch):
    clock = types.SimpleNamespace(now=0.0)
    monkeypatch.setattr(timing, "time", types.SimpleNamespace(perf_counter=lambda: clock.now))

    def taking(seconds, to_build=0):
        def call():
            clock.now += seconds

        def build():
            clock.now += to_build
            return timing.Contender(call, 10)

        return build

    peers = {"slow": taking(0.2), "fast": taking(0.1)}
    path = paths.Path("steps", 2, {"ours": taking(0.02, 5)}, peers, beside={"faster": taking(0.01)})
    monkeypatch.setitem(paths.PATHS, "made up", path)
    ours = bench._time_path("made up")[0]
    assert (ours["rate"], ours["ratio"], ours["first_call"]) == pytest.approx((500, 5, 5.02))
    monkeypatch.setitem(paths.PATHS, "made up", path._replace(needs=("no_such_peer",)))
    ours, note = bench._time_path("made up")
    assert "ratio" not in ours
    assert note["missing"] == ["no_such_peer"]
