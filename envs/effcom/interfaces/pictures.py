"""Observations as environments return them: flat, or a `Dict` where an agent sees images."""

from typing import Any

import numpy as np
from gymnasium import spaces

from effcom.game import Game


class Presenter:
    """Each image keeps its field's name. The other fields of the world are "seen", and all the rest is "heard"."""

    def __init__(self, game: Game, agent: str) -> None:
        flat, layout, world = game.observation_space(agent), game.layout(agent), game.task.fields(agent)
        self._images = {name: (layout[name], shape) for name, shape in game.task.images.items() if name in world}
        self.space: spaces.Space = flat
        # `show` takes flat observations with any leading axes, and returns fresh ones.
        self.show: Any = np.ndarray.copy
        if self._images:
            groups = {
                "seen": [n for n in world if n not in self._images],
                "heard": [n for n in layout if n not in world],
            }
            self._rest = {key: np.r_[tuple(map(layout.get, names))] for key, names in groups.items() if names}
            if clash := self._images.keys() & self._rest.keys():
                raise ValueError(f"an image cannot be named {min(clash)!r} here: the game uses that name")
            self.space = spaces.Dict(
                {name: spaces.Box(0, 255, shape, np.uint8) for name, (_, shape) in self._images.items()}
                | {key: spaces.Box(flat.low[columns], flat.high[columns]) for key, columns in self._rest.items()}
            )
            self.show = self._as_dict

    def _as_dict(self, flat: np.ndarray) -> dict[str, np.ndarray]:
        images = {
            name: flat[..., where].astype(np.uint8).reshape(flat.shape[:-1] + shape)
            for name, (where, shape) in self._images.items()
        }
        return images | {key: flat[..., columns] for key, columns in self._rest.items()}

    def each(self, flat: np.ndarray) -> Any:
        """A batch as one observation for each lane."""
        return map(self.show, flat) if self._images else flat.copy()
