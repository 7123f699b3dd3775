"""Side-by-side timing."""

import statistics
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

ROUNDS = 7
_SECONDS_A_ROUND = 0.25


class Contender(NamedTuple):
    call: Callable[[], Any]  # returns only when its outputs exist
    units: int  # bits, steps and so on in one call


class Timing(NamedTuple):
    rate: float  # units a second: the median round
    slowest: float
    fastest: float
    first_call: float  # seconds to build it and call it once, with any compilation


def race(builders: Mapping[str, Callable[[], Contender]]) -> dict[str, Timing]:
    """Contenders take turns, round by round, so that a drift in the machine's speed falls on all of them."""
    contenders, first_calls = {}, {}
    for name, build in builders.items():
        started = time.perf_counter()
        contenders[name] = build()
        contenders[name].call()
        first_calls[name] = time.perf_counter() - started
    rates: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(ROUNDS):
        for name, (call, units) in contenders.items():
            calls, started = 0, time.perf_counter()
            while (elapsed := time.perf_counter() - started) < _SECONDS_A_ROUND:
                call()
                calls += 1
            rates[name].append(calls * units / elapsed)
    return {name: Timing(statistics.median(r), min(r), max(r), first_calls[name]) for name, r in rates.items()}
