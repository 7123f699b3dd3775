"""The guided robot as text and as a picture: the grid, the word sent, the word heard and the move."""

import numpy as np

from effcom.rendering import Scene
from effcom.tasks.control import captions
from effcom.tasks.control.captions import BLUE, BOARD, FAINT, GOLD, GRID, MARGIN
from effcom.tasks.control.guided_robot import Cell, unit_offset

_HEADINGS = ("east", "north-east", "north", "north-west", "west", "south-west", "south", "south-east")


def _caption(scene: Scene) -> captions.Caption:
    move, world = int(scene.state.moves["agent"]), scene.state.world
    ending = "found" if world.scout == world.treasure else ""
    return captions.caption(scene, f"{move} ({1 + move // 8} {_HEADINGS[move % 8]})", ending)


def text(scene: Scene) -> str:
    """S is the scout, T the treasure and * both. North is up."""
    size, world = scene.game.task.settings()["size"], scene.state.world
    cells = np.full((size, size), ".")
    cells[world.treasure] = "T"
    cells[world.scout] = "*" if world.scout == world.treasure else "S"
    return captions.captioned_text((" ".join(row) for row in cells.T[::-1]), _caption(scene))


def picture(scene: Scene) -> np.ndarray:
    size, world = scene.game.task.settings()["size"], scene.state.world
    cell = BOARD / size
    radius = max(2.0, 0.28 * cell)
    image, pen = captions.captioned_board(_caption(scene))

    def centre(place: Cell) -> np.ndarray:
        return MARGIN + cell * np.array([place.x + 0.5, size - place.y - 0.5])

    for line in MARGIN + cell * np.arange(size + 1):
        pen.line([line, MARGIN, line, MARGIN + BOARD], GRID)
        pen.line([MARGIN, line, MARGIN + BOARD, line], GRID)
    pen.regular_polygon((*centre(world.treasure), max(4.0, 0.48 * cell)), 4, rotation=45, fill=GOLD)
    if scene.state.slot > 0:
        move, start = int(scene.state.moves["agent"]), centre(scene.before.scout)
        aim = start + cell * (1 + move // 8) * np.array(unit_offset(move % 8)) * (1, -1)
        captions.disc(pen, start, radius, FAINT)
        pen.line([*start, *aim.clip(MARGIN, MARGIN + BOARD)], BLUE, width=3)
    captions.disc(pen, centre(world.scout), radius, BLUE)
    return np.array(image)
