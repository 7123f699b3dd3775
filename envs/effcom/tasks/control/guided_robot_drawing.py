"""The guided robot as text and as a picture: the grid, the word sent, the word heard and the move."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from effcom.rendering import Scene
from effcom.tasks.control.guided_robot import Cell, unit_offset

_HEADINGS = ("east", "north-east", "north", "north-west", "west", "south-west", "south", "south-east")
_BOARD, _MARGIN, _PANEL = 384, 16, 112  # pixels
_INK, _FAINT, _GRID, _SCOUT, _GOLD, _ERROR = "#1d2433", "#a9c4e4", "#d9dde5", "#0b62b5", "#e9a400", "#d1261b"


def _caption(scene: Scene) -> dict[str, str]:
    if scene.state.slot == 0:
        return {"step": "0", "sent": "", "heard": "", "move": ""}
    sent, heard = scene.words("command")
    move, world = int(scene.state.moves["agent"]), scene.state.world
    return {
        "step": f"{scene.state.slot}{', found' if world.scout == world.treasure else ''}",
        "sent": sent,
        "heard": heard,
        "move": f"{move} ({1 + move // 8} {_HEADINGS[move % 8]})",
    }


def text(scene: Scene) -> str:
    """S is the scout, T the treasure and * both. North is up."""
    size, world = scene.game.task.settings()["size"], scene.state.world
    cells = np.full((size, size), ".")
    cells[world.treasure] = "T"
    cells[world.scout] = "*" if world.scout == world.treasure else "S"
    rows = [" ".join(row) for row in cells.T[::-1]]
    return "\n".join([*rows, *(f"{name:6}{value}".rstrip() for name, value in _caption(scene).items())]) + "\n"


def picture(scene: Scene) -> np.ndarray:
    size, world = scene.game.task.settings()["size"], scene.state.world
    cell = _BOARD / size
    image = Image.new("RGB", (_BOARD + 2 * _MARGIN, _BOARD + 2 * _MARGIN + _PANEL), "white")
    pen = ImageDraw.Draw(image)

    def centre(place: Cell) -> np.ndarray:
        return _MARGIN + cell * np.array([place.x + 0.5, size - place.y - 0.5])

    def disc(place: Cell, colour: str) -> None:
        radius = max(2.0, 0.28 * cell)
        pen.ellipse([*(centre(place) - radius), *(centre(place) + radius)], colour)

    for line in _MARGIN + cell * np.arange(size + 1):
        pen.line([line, _MARGIN, line, _MARGIN + _BOARD], _GRID)
        pen.line([_MARGIN, line, _MARGIN + _BOARD, line], _GRID)
    pen.regular_polygon((*centre(world.treasure), max(4.0, 0.48 * cell)), 4, rotation=45, fill=_GOLD)
    if scene.state.slot > 0:
        move, start = int(scene.state.moves["agent"]), centre(scene.before.scout)
        aim = start + cell * (1 + move // 8) * np.array(unit_offset(move % 8)) * (1, -1)
        disc(scene.before.scout, _FAINT)
        pen.line([*start, *aim.clip(_MARGIN, _MARGIN + _BOARD)], _SCOUT, width=3)
    disc(world.scout, _SCOUT)
    _write(pen, _caption(scene))
    return np.array(image)


def _write(pen: ImageDraw.ImageDraw, caption: dict[str, str]) -> None:
    font = ImageFont.load_default(18)
    sent, heard = caption["sent"], caption["heard"]
    bitwise = len(sent) == len(heard) <= 24 and set(sent + heard) <= set("01?")
    for row, (name, value) in enumerate(caption.items()):
        top = _BOARD + 2 * _MARGIN + 26 * row
        pen.text((_MARGIN, top), name, "#667085", font)
        if bitwise and name in ("sent", "heard"):
            for place, symbol in enumerate(value):
                pen.text((84 + 13 * place, top), symbol, _INK if symbol == sent[place] else _ERROR, font)
        else:
            pen.text((84, top), value if len(value) <= 36 else value[:33] + "...", _INK, font)
