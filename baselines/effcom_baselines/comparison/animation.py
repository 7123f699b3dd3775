"""A team at play, as a GIF."""

import io
from typing import Any

import jax
from PIL import Image

import effcom
from effcom import registry
from effcom.play import begin, play_slot
from effcom.rendering import Renderer
from effcom_baselines.comparison.jobs import Plan, Run

_MOST_FRAMES = 40
_FEWEST_FRAMES = 12


def episodes_gif(game: effcom.Game, team: Any, seed: int = 0) -> bytes:
    """The first episodes of a seed, whole, until there is enough to watch."""
    team, renderer = registry.team(game, team), Renderer("rgb_array")
    frames: list[Image.Image] = []
    one_slot, pauses, episode = jax.jit(play_slot), [], 0
    while len(frames) < _FEWEST_FRAMES:
        play, done = begin(game, team, seed, episode), False
        scenes = [(play.state.world, play.state)]
        while not done and len(scenes) < _MOST_FRAMES:
            before = play.state.world
            play, _, slot = one_slot(game, team, play)
            scenes.append((before, play.state))
            done = bool(slot.done)
        frames += [Image.fromarray(renderer.render(game, scene)) for scene in jax.device_get(scenes)]
        pauses += [800] * (len(scenes) - 1) + [1600]
        episode += 1
    frames[0].save(gif := io.BytesIO(), "GIF", save_all=True, append_images=frames[1:], duration=pauses, loop=0)
    return gif.getvalue()


def of_example(plan: Plan, runs: list[Run]) -> dict[str, bytes]:
    """Seed 0 of the first learner, or else `separate`, at the last value trained at. Scores play no part."""
    found = {run.team: run for run in runs if run.value in plan.train_at[-1:] and not run.seed}
    run = next((found[team] for team in (*plan.learners, "separate") if team in found), None)
    if run is None or "rgb_array" not in plan.game.task.drawing:
        return {}
    return {"episode.gif": episodes_gif(plan.games[run.value], plan.out / run.folder if run.folder else run.team)}
