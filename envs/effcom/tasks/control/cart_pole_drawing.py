"""The cart and pole as text and as a picture, with the word sent, the word heard and the push."""

import numpy as np

from effcom.rendering import Scene
from effcom.tasks.control import captions
from effcom.tasks.control.captions import BLUE, BOARD, GOLD, GRID, INK, MARGIN, RED
from effcom.tasks.control.cart_pole import FALLEN, HALF_TRACK, has_failed

_METRE, _POLE = 64, 160  # pixels; the pole is drawn long, so that a degree shows


def _caption(scene: Scene) -> captions.Caption:
    move = int(scene.state.moves["agent"])
    ending = "failed" if has_failed(scene.state.world) else ""
    return captions.caption(scene, f"{move} ({('left', 'right')[move]})", ending)


def text(scene: Scene) -> str:
    """P is the pole's lean and C the cart's place, each between the limits at which the episode ends."""
    x, x_dot, theta, theta_dot = scene.state.world
    rows = [
        f"pole  {captions.gauge(theta / FALLEN, 'P')} {theta:+.3f} rad, {theta_dot:+.2f} rad/s",
        f"cart  {captions.gauge(x / HALF_TRACK, 'C')} {x:+.3f} m, {x_dot:+.2f} m/s",
    ]
    return captions.captioned_text(rows, _caption(scene))


def picture(scene: Scene) -> np.ndarray:
    world = scene.state.world
    image, pen = captions.captioned_board(_caption(scene))
    centre = MARGIN + BOARD * np.array([0.5, 0.7])
    hinge = centre + np.array([_METRE * world.x, 0])

    def pole(theta: float, colour: str, width: int) -> None:
        pen.line([*hinge, *(hinge + _POLE * np.array([np.sin(theta), -np.cos(theta)]))], colour, width)

    pen.line([MARGIN, centre[1] + 12, MARGIN + BOARD, centre[1] + 12], GRID, width=3)
    for side in (-1, 1):
        end = centre[0] + side * _METRE * HALF_TRACK
        pen.line([end, centre[1] - 12, end, centre[1] + 36], GRID, width=3)
        pole(side * FALLEN, GRID, 1)
    pen.rectangle([*(hinge - (24, 0)), *(hinge + np.array([24, 24]))], INK)
    pole(world.theta, RED if has_failed(world) else BLUE, 7)
    if scene.state.slot > 0:
        push = 2 * int(scene.state.moves["agent"]) - 1
        pen.regular_polygon((hinge[0] - 36 * push, hinge[1] + 12, 11), 3, rotation=-90 * push, fill=GOLD)
    return np.array(image)
