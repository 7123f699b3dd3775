"""Jobs on worker processes. One small network keeps only one core busy, so each core gets its own job."""

import contextlib
import multiprocessing
import os
import queue
import signal
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from typing import Any

from effcom.evaluation.sampled import Progress
from effcom_baselines.comparison.jobs import Job, Report

_news: Any = None


def usable_cores() -> list[int]:
    return sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else list(range(os.cpu_count() or 1))


def _attempt(job: Job, progress: Progress) -> Report:
    try:
        return job.work(progress)
    except Exception as error:  # one failed run must not lose the others
        return Report([], [], [f"{job.label} failed: {error}"])


def _start_worker(news: Any, shares: Any) -> None:
    global _news
    _news = news
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # XLA starts a thread for each core that it may use, and workers' threads would fight over them.
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, shares.get())


def _work(index: int, job: Job) -> Report:
    return _attempt(job, lambda done, total: _news.put((index, done / total)))


def run(jobs: list[Job], processes: int | None, progress: Progress) -> Iterator[Report]:
    """Each job's report, as it ends."""
    shares = [0.0] * len(jobs)

    def advance(index: int, share: float) -> None:
        shares[index] = max(shares[index], share)
        done = sum(job.weight * share for job, share in zip(jobs, shares, strict=True))
        progress(int(1000 * done / sum(job.weight for job in jobs)), 1000)

    # Starting a worker costs seconds, so a ladder alone runs here.
    processes = min(processes or len(usable_cores()), max(1, round(sum(job.weight for job in jobs))))
    if processes == 1:
        for index, job in enumerate(jobs):
            yield _attempt(job, lambda done, total, index=index: advance(index, done / total))  # type: ignore[misc]
            advance(index, 1)
        return
    context = multiprocessing.get_context("spawn")  # JAX hangs after a fork
    news, core_shares, cores = context.Queue(), context.Queue(), usable_cores()
    for worker in range(processes):
        core_shares.put(cores[worker % len(cores) :: processes])
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, len(cores) // processes)))
    pool = ProcessPoolExecutor(processes, context, _start_worker, (news, core_shares))
    try:
        waiting = {pool.submit(_work, index, job): index for index, job in enumerate(jobs)}
        while waiting:
            ended, _ = wait(waiting, timeout=0.2, return_when=FIRST_COMPLETED)
            with contextlib.suppress(queue.Empty):
                while True:
                    advance(*news.get_nowait())
            for future in ended:
                advance(index := waiting.pop(future), 1)
                error = future.exception()
                yield Report([], [], [f"{jobs[index].label} failed: {error}"]) if error else future.result()
    finally:
        pool.shutdown(cancel_futures=True)
