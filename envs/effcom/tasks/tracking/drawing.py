"""The last slots of a tracking game, as a chart and as text. With several sources or entries, it shows the first."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from effcom.rendering import HISTORY, Scene
from effcom.tasks.control.captions import BLUE, GOLD, GRID, INK, RED, disc

_WIDTH, _HEIGHT, _LEFT, _RIGHT = 640, 400, 64, 624
_GREEN = "#12805c"
_ROWS_OF_TEXT = 12


def _rows(scene: Scene) -> tuple[np.ndarray, np.ndarray]:
    """The slots so far, and the times that bound them."""
    rows = scene.history[HISTORY - min(int(scene.state.slot), HISTORY) :].astype(float)
    end = float(scene.state.slot if scene.state.elapsed is None else scene.state.elapsed.value)
    return rows, end - rows[:, 0].sum() + np.append(0, rows[:, 0].cumsum())


def _fate(scene: Scene, sent: float, delivered: float) -> str:
    if "delay" in scene.game.channel.traits:
        return " ".join(["sent"] * bool(sent) + ["delivered"] * bool(delivered))
    return "delivered" if delivered else "lost" if sent else ""


def text(scene: Scene) -> str:
    rows, times = _rows(scene)
    lines = [
        f"{time:9.6g} {source:9.4g} {estimate:9.4g} {age:9.6g}  {_fate(scene, sent, delivered)}".rstrip()
        for time, (_, sent, delivered, source, estimate, age) in zip(times, rows, strict=False)
    ]
    return "\n".join([f"{'time':>9} {'source':>9} {'estimate':>9} {'age':>9}  packet", *lines[-_ROWS_OF_TEXT:]]) + "\n"


def _panel(pen: ImageDraw.ImageDraw, top: int, bottom: int, values: np.ndarray) -> np.ndarray:
    """Draws the frame, and gives the heights of these values."""
    low, high = (
        values.min(initial=0 if values.size == 0 else np.inf),
        values.max(initial=0 if values.size == 0 else -np.inf),
    )
    high = high if high > low else low + 1
    for level, height in ((high, top), (low, bottom)):
        pen.line([_LEFT, height, _RIGHT, height], GRID)
        pen.text((_LEFT - 8, height), f"{level:.4g}", INK, ImageFont.load_default(13), "rm")
    return bottom + (top - bottom) * (values - low) / (high - low)


def picture(scene: Scene) -> np.ndarray:
    rows, times = _rows(scene)
    durations, sent, delivered, source, estimate, age = rows.T
    in_time = scene.game.task.event_driven
    image = Image.new("RGB", (_WIDTH, _HEIGHT), "white")
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(14)
    x = _LEFT + (_RIGHT - _LEFT) * (times - times[0]) / max(np.ptp(times), 1e-9 if in_time else HISTORY)
    edges = np.stack([x[:-1], x[1:]], 1).ravel()

    def trace(places: np.ndarray, heights: np.ndarray, colour: str, width: int) -> None:
        if len(places):  # none before the first slot
            pen.line(np.stack([places, heights], 1).ravel().tolist(), colour, width)

    heights = _panel(pen, 40, 200, np.stack([source, estimate]))
    trace(edges, heights[1].repeat(2), GOLD, 5)
    trace(x[1:] if in_time else edges, heights[0].repeat(1 if in_time else 2), BLUE, 2)
    sawtooth = np.stack([age - durations * in_time, age], 1).ravel()
    trace(edges, _panel(pen, 236, 326, np.append(sawtooth, 0))[:-1], INK, 2)
    late = "delay" in scene.game.channel.traits
    for place, went, came in zip(x[:-1] if in_time else (x[:-1] + x[1:]) / 2, sent, delivered, strict=True):
        if came:
            disc(pen, np.array([place, 350]), 4, _GREEN)
        if went and (late or not came):
            for slope in (4, -4):
                pen.line([place - 4, 362 - slope, place + 4, 362 + slope], RED, 2)
    labels = [(0, 14, "source", BLUE), (64, 14, "estimate", GOLD), (0, 212, "age", INK)]
    for left, top, label, colour in [
        *labels,
        (200, 378, "delivered", _GREEN),
        (290, 378, "sent" if late else "lost", RED),
    ]:
        pen.text((_LEFT + left, top), label, colour, font)
    pen.text((_LEFT, 378), f"time {round(times[0], 2) + 0:.8g} to {round(times[-1], 2):.8g}", INK, font)
    return np.array(image)
