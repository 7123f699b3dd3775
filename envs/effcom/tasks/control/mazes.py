"""A maze's map, and where each move leads."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

MAX_SIDE = 64
WALL, FIRE, DOOR, FLOOR = "#xD."
STEPS = ((0, 1), (-1, 0), (0, -1), (1, 0))  # rows and columns, for east, north, west and south
DEFAULT = (
    "D..x..D",
    "#x.x.x#",
    ".......",
    ".x#.#x.",
    ".......",
    "#x.x.x#",
    "D..x..D",
)


class Maze(NamedTuple):
    cells: np.ndarray  # [free cells, 2]: the row and column of each
    doors: np.ndarray  # i32[doors]: their cells
    leads: np.ndarray  # i32[free cells, 4]: the cell after each move
    burns: np.ndarray  # bool[free cells, 4]

    @staticmethod
    @functools.lru_cache(maxsize=16)
    def of(rows: tuple[str, ...]) -> Maze:
        grid = np.pad(np.array(list(map(list, rows))), 1, constant_values=WALL)
        free = np.isin(grid, (FLOOR, DOOR))
        cells, numbers = np.argwhere(free), free.cumsum(dtype=np.int32).reshape(grid.shape) - 1
        aims = tuple(np.moveaxis(cells[:, None] + STEPS, -1, 0))
        leads = np.where(free[aims], numbers[aims], numbers[free][:, None])
        return Maze(cells - 1, numbers[grid == DOOR], leads, grid[aims] == FIRE)


def rows_of(name: str, maze: Any) -> tuple[str, ...]:
    rows = maze.replace("/", " ").split() if isinstance(maze, str) else maze
    if not isinstance(rows, Sequence) or not rows or not all(isinstance(row, str) for row in rows):
        raise ValueError(f'{name} is a list of rows, or one string with "/" between them, got {maze!r}')
    if len(set(map(len, rows))) > 1 or max(len(rows), len(rows[0])) > MAX_SIDE:
        raise ValueError(f"the rows of {name} must be equally long, and it may be {MAX_SIDE} cells on a side at most")
    if strange := set("".join(rows)) - {WALL, FIRE, DOOR, FLOOR}:
        raise ValueError(f'{name} holds {min(strange)!r}: use "." for floor, "#" a wall, "x" a fire and "D" a door')
    if not any(DOOR in row for row in rows) or len((plan := Maze.of(tuple(rows))).cells) < 2:
        raise ValueError(f'{name} needs a door, "D", and another free cell')
    reached, frontier = {0}, {0}
    while frontier := set(plan.leads[list(frontier)].ravel().tolist()) - reached:
        reached |= frontier
    if cut_off := set(range(len(plan.cells))) - reached:
        row, column = plan.cells[min(cut_off)] + 1
        raise ValueError(f"in {name}, the cell in row {row} and column {column} is cut off from the first free cell")
    return tuple(rows)
