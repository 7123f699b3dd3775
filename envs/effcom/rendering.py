"""From a game's state to a picture, text or window. Nothing that draws is imported until it is used."""

from typing import Any, NamedTuple

import gymnasium
import jax.numpy as jnp
import numpy as np

from effcom import checks, registry
from effcom.game import Game, Slot, State
from effcom.task import Task

MODES = ("human", "rgb_array", "ansi")
HISTORY = 64  # slots


class Shot(NamedTuple):
    """What compiled code keeps for a `Scene`."""

    before: Any
    state: State
    history: Any

    @staticmethod
    def first(game: Game, state: State) -> Shot:
        charted = len(game.task.charted(state.world, state.world))
        return Shot(state.world, state, jnp.zeros((HISTORY, 3 + charted), jnp.float32) if charted else None)

    def next(self, game: Game, state: State, slot: Slot) -> Shot:
        if self.history is None:
            return Shot(self.state.world, state, None)
        report = next(iter(state.reports.values()))
        row = [
            slot.duration,
            report.sent.any(),
            report.delivered.any(),
            *game.task.charted(self.state.world, state.world),
        ]
        return Shot(self.state.world, state, jnp.vstack([self.history[1:], jnp.array(row, jnp.float32)]))


class Scene(NamedTuple):
    """The slot that ended last, as NumPy values. Before the first slot, `state.slot` is 0."""

    game: Game
    before: Any  # the world before its move
    state: State
    history: Any  # a row for each of the last slots: duration, sent, delivered and what the task has `charted`

    def words(self, link: str) -> tuple[str, str]:
        """What a link's first sender sent and its first receiver heard, as text."""
        record, channel = self.state.links[link], self.game.channels[link]
        sent = as_text(record.messages[0]) if record.report.sent[0] else "silence"
        if not record.report.arrived[0]:
            return sent, "nothing"
        heard, *rest = np.split(record.output[0], np.cumsum([box.shape[0] for box in channel.fields.values()]))
        if isinstance(channel.input_space, gymnasium.spaces.Discrete) and len(heard) == channel.input_space.n:
            return sent, str(heard.argmax())
        real = isinstance(channel.input_space, gymnasium.spaces.Box)
        if real or not np.isfinite(channel.fields["heard"].high).all() or (heard != heard.round()).any():
            return sent, as_text(heard)
        arrived = dict(zip(list(channel.fields)[1:], rest, strict=False)).get("arrived", True)
        return sent, "".join(np.where(arrived, heard.astype(int).astype(str), "?"))


def as_text(values: Any) -> str:
    if values.dtype.kind == "f":
        return " ".join(f"{value:+.1f}" for value in values.ravel())
    return ("" if values.max() < 10 else " ").join(map(str, values.ravel()))


class Renderer:
    def __init__(self, task: Task, mode: str | None) -> None:
        self.metadata = dict(task.rendering)
        default = self.metadata.pop("render_mode", None)
        mode = default if mode is None else mode
        self.mode = None if mode is None else checks.choice("render_mode", mode, self.metadata["render_modes"])
        self._window: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_window": None}

    def warn(self) -> Any:
        gymnasium.logger.warn(f"render() needs a render_mode, one of {self.metadata['render_modes']}, from the start")

    def render(self, game: Game, scene: Any) -> Any:
        kind = "ansi" if self.mode == "ansi" else "rgb_array"
        frame = registry.load(game.task.drawing[kind])(Scene(game, *scene))
        return self._show(frame) if self.mode == "human" else frame

    def _show(self, frame: np.ndarray) -> None:
        pygame = checks.optional_module("pygame", "window")
        if self._window is None:
            pygame.display.init()
            pygame.display.set_caption("effcom")
            self._window = pygame.display.set_mode(frame.shape[1::-1]), pygame.time.Clock()
        screen, clock = self._window
        pygame.surfarray.blit_array(screen, frame.swapaxes(0, 1))
        pygame.event.pump()
        pygame.display.flip()
        clock.tick(self.metadata["render_fps"])

    def close(self) -> None:
        if self._window is not None:
            checks.optional_module("pygame", "window").display.quit()
            self._window = None
