import argparse
import importlib.util
import json
import multiprocessing
import platform
import statistics
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from typing import Any

import jax

from effcom import checks
from effcom_baselines.arguments import items
from effcom_baselines.bench.paths import PATHS
from effcom_baselines.bench.timing import ROUNDS, race
from effcom_baselines.comparison.workers import usable_cores
from effcom_baselines.terminal import print_table, progress_bar

_START_LIMIT = 3.0  # seconds
_FIRST_STEP = """
import gymnasium, effcom
env = gymnasium.make("effcom/GuidedRobot-v0")
env.reset(seed=0)
env.step(env.action_space.sample())
"""


def _time_path(name: str) -> list[dict[str, Any]]:
    path = PATHS[name]
    missing = [module for module in path.needs if importlib.util.find_spec(module) is None]
    peers = {} if missing else path.peers | (path.beside or {})
    ours = {} if name == "sb3" and missing else path.ours
    timings = race(ours | peers)
    fastest = None if missing else max(timings[peer].rate for peer in path.peers)
    rows = [
        {"path": name, "name": who, "unit": path.unit, **timing._asdict()}
        | ({"ratio": timing.rate / fastest, "target": path.target} if fastest and who in ours else {})
        for who, timing in timings.items()
    ]
    return rows + [{"path": name, "missing": missing}] * bool(missing)


def _time_start() -> float:
    def once() -> float:
        started = time.perf_counter()
        subprocess.run([sys.executable, "-c", _FIRST_STEP], check=True)
        return time.perf_counter() - started

    return statistics.median(once() for _ in range(5))


def run(args: argparse.Namespace) -> int:
    known = [*PATHS, "start"]
    names = known if args.only is None else [checks.choice("path", name, known) for name in items(args.only)]
    rows, start = [], None
    # Each path gets a fresh process, so that one library's threads and memory do not slow the next.
    spawn = multiprocessing.get_context("spawn")
    with progress_bar("Timing") as progress, ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool:
        for done, name in enumerate(names):
            progress(done, len(names))
            if name == "start":
                start = _time_start()
            else:
                rows += pool.submit(_time_path, name).result()
    setting = {
        "machine": f"{platform.machine()}, {len(usable_cores())} cores, {jax.default_backend()}",
        "versions": {name: version(name) for name in ("effcom", "jax", "gymnasium")},
        "jax_cpu_enable_async_dispatch": jax.config.values["jax_cpu_enable_async_dispatch"],
    }
    if args.json:
        print(json.dumps(setting | {"timings": rows, "start_seconds": start}))
    else:
        _print(setting, rows, start)
    return int(any(row["ratio"] < row["target"] for row in rows if "ratio" in row) or (start or 0) > _START_LIMIT)


def _print(setting: dict[str, Any], rows: list[dict[str, Any]], start: float | None) -> None:
    print_table(
        ("", "a second", f"range of {ROUNDS} rounds", "first call", "vs fastest peer", "target"),
        [
            (
                row["name"],
                f"{row['rate']:,.0f} {row['unit']}",
                f"{row['slowest']:.3g} to {row['fastest']:.3g}",
                f"{row['first_call']:.2f} s",
                f"{row['ratio']:.2f}x" if "ratio" in row else "",
                f"{row['target']}x {'met' if row['ratio'] >= row['target'] else 'MISSED'}" if "ratio" in row else "",
            )
            for row in rows
            if "name" in row
        ],
        "; ".join(f"{name}: {value}" for name, value in setting.items()),
    )
    if start is not None:
        verdict = "met" if start <= _START_LIMIT else "MISSED"
        print(f"A new process to its first step: {start:.2f} s (target {_START_LIMIT:g} s {verdict})")
    for row in rows:
        if "missing" in row:
            print(f"{row['path']} has no ratio without {', '.join(row['missing'])}: `make bench` installs the peers")
