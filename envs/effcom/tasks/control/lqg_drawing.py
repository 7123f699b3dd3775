"""A linear plant as text and as a picture: a line for each entry of the state, the words and the control."""

import numpy as np

from effcom.rendering import Scene
from effcom.tasks.control import captions
from effcom.tasks.control.captions import BLUE, BOARD, FAINT, GRID, INK, MARGIN


def _caption(scene: Scene) -> captions.Caption:
    clipped = np.abs(scene.state.world.x).max() >= np.float32(scene.game.task.settings()["bound"])
    control = " ".join(f"{entry:+.2f}" for entry in scene.state.moves["agent"])
    return captions.caption(scene, control, "clipped" if clipped else "")


def _shares(scene: Scene, x: np.ndarray) -> np.ndarray:
    """From -1 to 1 over the bounds: linear near zero and logarithmic far from it, where an unstable loop goes."""
    return np.arcsinh(x, dtype=float) / np.arcsinh(scene.game.task.settings()["bound"])


def text(scene: Scene) -> str:
    x = scene.state.world.x
    rows = [f"x{i:<5}{captions.gauge(share, 'X')} {x[i]:+.2f}" for i, share in enumerate(_shares(scene, x))]
    return captions.captioned_text(rows, _caption(scene))


def picture(scene: Scene) -> np.ndarray:
    """The faint disc is where the entry was before this slot."""
    x, middle = scene.state.world.x, MARGIN + BOARD / 2
    image, pen = captions.captioned_board(_caption(scene))
    heights = MARGIN + BOARD * (np.arange(len(x)) + 0.5) / len(x)
    pen.line([middle, MARGIN, middle, MARGIN + BOARD], GRID)
    for index, height in enumerate(heights):
        pen.line([MARGIN, height, MARGIN + BOARD, height], GRID, width=3)
        pen.text((MARGIN, height - 16), f"x{index} = {x[index]:+.2f}", INK)
    shown = [(scene.before.x, FAINT)] if scene.state.slot > 0 else []
    for values, colour in [*shown, (x, BLUE)]:
        for centre in np.stack([middle + BOARD / 2 * _shares(scene, values), heights], axis=1):
            captions.disc(pen, centre, 9, colour)
    return np.array(image)
