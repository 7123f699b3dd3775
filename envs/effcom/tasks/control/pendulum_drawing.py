"""The pendulum as text and as a picture, with the word sent, the word heard and the torque."""

import numpy as np

from effcom.rendering import Scene
from effcom.tasks.control import captions
from effcom.tasks.control.captions import BLUE, BOARD, FAINT, GOLD, GRID, INK, MARGIN
from effcom.tasks.control.pendulum import MAX_TORQUE

_ROD, _ARC = 170, 44  # pixels
_ROWS = 4  # of text, on each side of the pivot


def _caption(scene: Scene) -> captions.Caption:
    return captions.caption(scene, f"{scene.state.moves['agent'][0]:+.2f} N m")


def _direction(theta: float) -> np.ndarray:
    """Rightwards and downwards."""
    return -np.array([np.sin(theta), np.cos(theta)], float)


def text(scene: Scene) -> str:
    """+ is the pivot and O the rod's tip."""
    theta, theta_dot = scene.state.world
    cells = np.full((2 * _ROWS + 1, 2 * _ROWS + 1), ".")
    for reach, mark in enumerate("+" + "*" * (_ROWS - 1) + "O"):
        cells[tuple(_ROWS + np.rint(reach * _direction(theta)).astype(int))] = mark
    rows = [*(" ".join(row) for row in cells.T), f"angle {theta:+.3f} rad, {theta_dot:+.2f} rad/s"]
    return captions.captioned_text(rows, _caption(scene))


def picture(scene: Scene) -> np.ndarray:
    """The arc starts at the top and runs the way that the torque turns; a half circle is the most there is."""
    image, pen = captions.captioned_board(_caption(scene))
    pivot = np.full(2, MARGIN + BOARD / 2)

    def rod(theta: float, colour: str, width: int) -> None:
        tip = pivot + _ROD * _direction(theta)
        pen.line([*pivot, *tip], colour, width)
        captions.disc(pen, tip, width, colour)

    rod(0, GRID, 2)
    if scene.state.slot > 0:
        rod(scene.before.theta, FAINT, 10)
        start, end = sorted([-90, -90 - 180 * float(scene.state.moves["agent"][0]) / MAX_TORQUE])
        pen.arc([*(pivot - _ARC), *(pivot + _ARC)], start, end, GOLD, width=6)
    rod(scene.state.world.theta, BLUE, 10)
    captions.disc(pen, pivot, 8, INK)
    return np.array(image)
