"""A team at play, as a GIF."""

import contextlib
import io
import itertools
from collections.abc import Iterator
from typing import Any

import gymnasium
import jax
import numpy as np
from PIL import Image

import effcom
from effcom import noise, registry
from effcom.hosting import Host, Recorder
from effcom.play import begin, begin_lanes, play_slot
from effcom.rendering import Renderer, Shot
from effcom_baselines.comparison.jobs import Plan, Run

_SLOW_FRAMES, _FAST_FRAMES = 40, 200  # at most, at under ten frames a second and at more
_FEWEST_FRAMES = 12


class _Filmed:
    """A host that keeps a picture of each step."""

    def __init__(self, host: Host) -> None:
        self.host, self.frames = host, [host.render()]

    def step(self, command: np.ndarray, row: np.ndarray) -> bool:
        done = self.host.step(command, row)
        self.frames.append(self.host.render())
        return done

    def __getattr__(self, name: str) -> Any:
        return getattr(self.host, name)


def _hosted(game: effcom.Game, team: effcom.Team, seed: int, most: int) -> Iterator[list[np.ndarray]]:
    """One stretch of play, through any restarts."""
    seeds = noise.lane_seeds(seed, 1)
    with contextlib.closing(Recorder(game, 1, "rgb_array")) as recorder:
        plays = jax.jit(begin_lanes)(game, team, seeds, recorder.begin(seeds))
        recorder.hosts[0] = filmed = _Filmed(recorder.hosts[0])
        recorder.record(game, team, plays, most - 1)
    yield filmed.frames


def _compiled(game: effcom.Game, team: effcom.Team, seed: int, most: int) -> Iterator[list[np.ndarray]]:
    renderer, one_slot = Renderer(game.task, "rgb_array"), jax.jit(play_slot)
    for episode in itertools.count():
        play, done = begin(game, team, seed, episode), False
        scenes = [Shot.first(game, play.state)]
        while not done and len(scenes) < most:
            play, _, slot = one_slot(game, team, play)
            scenes.append(scenes[-1].next(game, play.state, slot))
            done = bool(slot.done)
        yield [renderer.render(game, scene) for scene in jax.device_get(scenes)]


def episodes_gif(game: effcom.Game, team: Any, seed: int = 0) -> bytes:
    """The first episodes of a seed, until there is enough to watch."""
    rate, frames, pauses = game.task.rendering["render_fps"], [], []  # type: ignore[var-annotated]
    most, pause = (_SLOW_FRAMES, 800) if rate < 10 else (_FAST_FRAMES, max(20, 1000 // rate))
    for episode in (_hosted if game.task.host else _compiled)(game, registry.team(game, team), seed, most):
        frames += map(Image.fromarray, episode)
        pauses += [pause] * (len(episode) - 1) + [1600]
        if len(frames) >= _FEWEST_FRAMES:
            break
    frames[0].save(gif := io.BytesIO(), "GIF", save_all=True, append_images=frames[1:], duration=pauses, loop=0)
    return gif.getvalue()


def of_example(plan: Plan, runs: list[Run]) -> dict[str, bytes]:
    """Seed 0 of the first learner, or else `separate`, at the last value trained at. Scores play no part."""
    found = {run.team: run for run in runs if run.value in plan.train_at[-1:] and not run.seed}
    run = next((found[team] for team in (*plan.learners, "separate") if team in found), None)
    if run is None or "rgb_array" not in plan.game.task.rendering["render_modes"]:
        return {}
    try:
        return {"episode.gif": episodes_gif(plan.games[run.value], plan.out / run.folder if run.folder else run.team)}
    except gymnasium.error.DependencyNotInstalled as reason:
        print(f"Left out: episode.gif: {reason}")
        return {}
