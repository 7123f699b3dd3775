"""Closed forms of remote tracking, for the tasks of the same names. Times are in slots, or in the task's own unit."""

import math
from typing import Any, NamedTuple

import numpy as np

from effcom import checks


class Figures(NamedTuple):
    """Long-run averages."""

    cost: float
    rate: float  # of sending, lost packets included


def markov_error(states: int, p: float, loss: float, team: str = "semantics-aware", period: int = 1) -> float:
    """The chance that a hold-last monitor of a symmetric chain is wrong, with order="move-first"."""
    others, loss = checks.integer("states", states, 2, 10**9) - 1, checks.real("loss", loss, 0, 1)
    p, period = checks.real("p", p, 1e-12, 1 / others), checks.integer("period", period, 1, 10**7)
    checks.choice("team", team, ("semantics-aware", "source-aware", "uniform"))
    if team == "source-aware":
        return loss * others / (others + loss)
    period, memory = period if team == "uniform" else 1, 1 - states * p
    # A sample of age k still tells `memory` ** k of the state. Resending a right estimate changes nothing.
    told = (1 - loss) * np.mean(memory ** np.arange(period)) / (1 - loss * memory**period)
    return float(others / states * (1 - told))


def aoii(states: int, stay: float, loss: float, threshold: float = 1) -> Figures:
    """Sending while the age of incorrect information is at least `threshold`, with order="send-first"."""
    states, stay = checks.integer("states", states, 2, 10**9), checks.real("stay", stay, 0, 1 - 1e-12)
    p, loss = (1 - stay) / (states - 1), checks.real("loss", loss, 0, 1)
    idle, sending = 1 - p, 1 - (1 - loss) * stay - loss * p  # the chances of staying wrong
    if threshold == math.inf:
        threshold, sending, tries = 1, idle, 0
    else:
        threshold, tries = checks.integer("threshold", threshold, 1, 10**6), 1
    ages = np.arange(1, threshold + 1)
    shares = (1 - stay) * idle ** (ages - 1.0)  # against the share of right estimates
    tail = shares[-1] / (1 - sending)
    total = 1 + shares[:-1].sum() + tail
    return Figures(
        (ages[:-1] @ shares[:-1] + tail * (threshold + sending / (1 - sending))) / total, tries * tail / total
    )


def random_walk(p: float, loss: float, k: int) -> Figures:
    """The absolute error of sending while it is at least k, with order="move-first"."""
    p, loss = checks.real("p", p, 1e-12, 0.5), checks.real("loss", loss, 0, 1 - 1e-12)
    k = checks.integer("k", k, 1, 10**6)
    # Before delivery, the error's law falls linearly up to k - 1. From there on, after delivery, it falls by `ratio`.
    middle = (1 - loss * (1 - 2 * p)) / 2
    ratio = loss * p / (middle + math.sqrt(middle**2 - (loss * p) ** 2))
    shares = 1 + (1 - ratio) * np.arange(k)[::-1]
    tail, errors = ratio / (1 - ratio), np.arange(k)
    total = 2 * (shares.sum() + tail) - shares[0]
    distortion = 2 * (errors @ shares + tail * (k + ratio / (1 - ratio))) / total
    return Figures(float(distortion), float(2 * p * (1 - ratio) / (1 - loss) / total))


def queue_age(kind: str, arrival_rate: float, service_time: float = 1.0) -> float:
    """The mean age behind "M/M/1", "M/D/1" or "D/M/1" with no limit on the queue, or "preemptive" M/M/1."""
    from scipy.special import lambertw

    checks.choice("kind", kind, ("M/M/1", "M/D/1", "D/M/1", "preemptive"))
    load = checks.real("arrival_rate", arrival_rate, 1e-12, 1e12) * checks.real(
        "service_time", service_time, 1e-12, 1e12
    )
    if kind == "preemptive":
        return service_time * (1 + 1 / load)
    if load >= 1:
        return math.inf
    if kind == "M/M/1":
        return service_time * (1 + 1 / load + load**2 / (1 - load))
    if kind == "M/D/1":
        return service_time * (0.5 + 0.5 / (1 - load) + (1 - load) * math.exp(load) / load)
    busy = -load * lambertw(-math.exp(-1 / load) / load).real
    return service_time * (0.5 / load + 1 / (1 - busy))


def waiting_age(threshold: Any, service: Any = 1.0) -> Figures:
    """The mean age of update-or-wait, sampling once the age is at least `threshold`.

    `service` is the mean of exponential times, or a list of times that repeat. With a list, `threshold` may be one too.
    """
    if np.ndim(service) == 0:
        longer = service * math.exp(-threshold / service) if service else 0.0
        gap, squared = threshold + longer, threshold**2 + 2 * longer * (threshold + service)
        return Figures(squared / (2 * gap) + service, 1 / gap)
    times = np.asarray(service, float)
    gaps = np.maximum(threshold, np.roll(times, 1))  # from one sample to the next
    return Figures(float((gaps * (gaps / 2 + times)).sum() / gaps.sum()), float(1 / gaps.mean()))


def wiener_error(threshold: float, service: Any = 1.0) -> Figures:
    """The mean squared error of sampling a standard Wiener process once it is `threshold` from the last sample.

    `service` is the mean of exponential times, or a list of one fixed time.
    """
    from scipy.special import gammaincc

    mean = float(np.mean(service))
    if np.ndim(service) and np.ptp(service):
        raise ValueError(f"service must be a number, or a list of one fixed time, got {service!r}")

    def moment(power: int) -> float:
        """E max(threshold, |W|) ** power, where W is the source's change during a service."""
        if not mean:
            return threshold**power
        if np.ndim(service):
            shape, edge, whole = 0.5, threshold**2 / (2 * mean), (power - 1) * mean ** (power / 2)
            return threshold**power * (1 - gammaincc(shape, edge)) + whole * gammaincc(shape + power / 2, edge)
        scale = math.sqrt(mean / 2)  # W has Laplace's law
        tail = math.factorial(power) * scale**power * gammaincc(power + 1, threshold / scale)
        return -(threshold**power) * math.expm1(-threshold / scale) + tail

    return Figures(float(moment(4) / (6 * moment(2)) + mean), float(1 / moment(2)))


def battery_thresholds(battery: int = 1, harvest: float = 1.0) -> tuple[np.ndarray, float]:
    """With Poisson energy: for each charge from 1, the age at which it is best to send. Also the mean age then."""
    from scipy import optimize, special

    battery, harvest = checks.integer("battery", battery, 1, 64), checks.real("harvest", harvest, 1e-12, 1e12)
    places = np.arange(battery)

    def age(steps: np.ndarray) -> float:
        # Thresholds fall as the charge rises. In a span between two, the sender waits while its charge is too low.
        levels = np.cumsum(np.abs(steps)[::-1])[::-1]
        edges = np.concatenate([[np.inf], levels, [0]])  # the charge is at most c in the span from edges[c + 1]
        gained = np.arange(battery + 1)[:, None, None] - places[:, None]  # [span, charge after sending, 1]
        spans = edges[:-1, None, None], edges[1:, None, None]
        counts = np.arange(battery + 1)

        def integral(order: int) -> np.ndarray:
            """Of t ** order x P(still waiting at t), for each charge after sending."""
            weights = special.poch(counts + 1, order) * (
                special.gammainc(counts + order + 1, spans[0]) - special.gammainc(counts + order + 1, spans[1])
            )
            return (weights * (counts <= gained))[:-1].sum((0, 2)) + levels[-1] ** (order + 1) / (order + 1)

        # It sends with a charge of at most c only if it has gained no more than that by the threshold for c.
        room = places[None] + 1 - places[:, None]
        at_most = np.where(room >= 0, special.gammaincc(np.maximum(room, 0) + 1, levels[None]), 0)
        at_most[:, -1] = 1
        moves = np.diff(at_most, axis=1, prepend=0)
        shares = np.linalg.lstsq(np.vstack([moves.T - np.eye(battery), np.ones(battery)]), np.eye(battery + 1)[-1])[0]
        return float(shares @ integral(1) / (shares @ integral(0)))

    best = optimize.minimize(age, np.append(np.full(battery - 1, 0.8 / battery), 0.6), method="Powell", tol=1e-12)
    return np.cumsum(np.abs(best.x)[::-1])[::-1] / harvest, float(best.fun) / harvest


def max_weight_index(success: Any, age: Any) -> Any:
    return success * age * (age + 2)


def whittle_index(success: Any, age: Any) -> Any:
    return age * (success * (age - 1) + 2)
