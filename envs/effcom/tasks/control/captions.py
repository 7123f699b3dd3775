"""What the drawings of control tasks share: a board, and under it the word sent, the word heard and the move."""

from collections.abc import Iterable

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from effcom.rendering import Scene

BOARD, MARGIN, _PANEL = 384, 16, 112  # pixels
INK, FAINT, GRID, BLUE, GOLD, RED = "#1d2433", "#a9c4e4", "#d9dde5", "#0b62b5", "#e9a400", "#d1261b"

Caption = dict[str, str]


def caption(scene: Scene, move: str, ending: str = "") -> Caption:
    """`move` is the agent's last move in words, and `ending` how the episode ended, if it did."""
    if scene.state.slot == 0:
        return {"step": "0", "sent": "", "heard": "", "move": ""}
    sent, heard = scene.words("command")
    return {"step": f"{scene.state.slot}{ending and ', '}{ending}", "sent": sent, "heard": heard, "move": move}


def captioned_text(rows: Iterable[str], caption: Caption) -> str:
    return "\n".join([*rows, *(f"{name:6}{value}".rstrip() for name, value in caption.items())]) + "\n"


def captioned_board(caption: Caption) -> tuple[Image.Image, ImageDraw.ImageDraw]:
    """A picture and its pen. The square of side `BOARD` at (`MARGIN`, `MARGIN`) is left for the world."""
    image = Image.new("RGB", (BOARD + 2 * MARGIN, BOARD + 2 * MARGIN + _PANEL), "white")
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(18)
    sent, heard = caption["sent"], caption["heard"]
    bitwise = len(sent) == len(heard) <= 24 and set(sent + heard) <= set("01?")
    for row, (name, value) in enumerate(caption.items()):
        top = BOARD + 2 * MARGIN + 26 * row
        pen.text((MARGIN, top), name, "#667085", font)
        if bitwise and name in ("sent", "heard"):
            for place, symbol in enumerate(value):
                pen.text((84 + 13 * place, top), symbol, INK if symbol == sent[place] else RED, font)
        else:
            pen.text((84, top), value if len(value) <= 36 else value[:33] + "...", INK, font)
    return image, pen


def disc(pen: ImageDraw.ImageDraw, centre: np.ndarray, radius: float, colour: str) -> None:
    pen.ellipse([*(centre - radius), *(centre + radius)], colour)


def gauge(share: float, mark: str) -> str:
    """A line of text with a mark on it: -1 is its left end and 1 its right."""
    cells = list("-" * 20 + "+" + "-" * 20)
    cells[20 + round(20 * float(np.clip(share, -1, 1)))] = mark
    return f"[{''.join(cells)}]"
