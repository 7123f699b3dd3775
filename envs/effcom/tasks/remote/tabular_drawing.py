"""A compiled table, drawn by the environment that it came from."""

import functools
from typing import Any

from effcom.rendering import Scene
from effcom.tasks.remote.sources import Source


@functools.lru_cache(maxsize=8)
def _painter(source: Source) -> Any:
    env = source.make().unwrapped
    env.render_mode = None
    env.reset(seed=0)
    return env


def _draw(mode: str, scene: Scene) -> Any:
    source, state = scene.game.task.settings()["source"], scene.state
    move = int(state.moves["agent"]) if state.slot else None
    if not isinstance(source, Source):
        return f"state {state.world.state}" + ("" if move is None else f", after move {move}") + "\n"
    env = _painter(source)
    env.s, env.lastaction, env.render_mode = int(state.world.state), move, mode
    return env.render()


rgb_array, ansi = functools.partial(_draw, "rgb_array"), functools.partial(_draw, "ansi")
