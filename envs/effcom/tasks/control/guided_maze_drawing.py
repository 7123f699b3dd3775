"""The guided maze as text and as a picture: the map, the word sent, the word heard and the move."""

from typing import Any

import numpy as np

from effcom.rendering import Scene
from effcom.tasks.control import captions
from effcom.tasks.control.captions import BLUE, BOARD, FAINT, GOLD, GRID, INK, MARGIN, RED
from effcom.tasks.control.mazes import DOOR, FIRE, WALL

_HEADINGS = ("east", "north", "west", "south")
_OPEN = "O"


def _caption(scene: Scene) -> captions.Caption:
    task: Any = scene.game.task
    move, world = int(scene.state.moves["agent"]), scene.state.world
    burnt = ", into a fire" * bool(task.plan.burns[scene.before.position, move])
    return captions.caption(
        scene, f"{move} ({_HEADINGS[move]}{burnt})", "out" * bool(world.position == task.plan.doors[world.goal])
    )


def _grid(scene: Scene) -> np.ndarray:
    task: Any = scene.game.task
    grid = np.array(list(map(list, task.maze)))
    grid[tuple(task.plan.cells[task.plan.doors[scene.state.world.goal]])] = _OPEN
    return grid


def text(scene: Scene) -> str:
    """W is the walker and O the open door. North is up."""
    task: Any = scene.game.task
    grid = _grid(scene)
    grid[tuple(task.plan.cells[scene.state.world.position])] = "W"
    return captions.captioned_text((" ".join(row) for row in grid), _caption(scene))


def picture(scene: Scene) -> np.ndarray:
    task: Any = scene.game.task
    grid = _grid(scene)
    cell, colours = BOARD / max(grid.shape), {WALL: INK, FIRE: RED, DOOR: GRID, _OPEN: GOLD}
    image, pen = captions.captioned_board(_caption(scene))
    for (row, column), kind in np.ndenumerate(grid):
        corner = MARGIN + cell * np.array([column, row])
        pen.rectangle([*corner, *(corner + cell)], colours.get(kind, "white"), GRID)
    for world, colour in ((scene.before, FAINT), (scene.state.world, BLUE)):
        captions.disc(pen, MARGIN + cell * (task.plan.cells[world.position][::-1] + 0.5), max(2.0, 0.28 * cell), colour)
    return np.array(image)
