"""Reads one column of numbers from a CSV file, as people and spreadsheets save them."""

import csv
import io
import re
import unicodedata
from pathlib import Path
from typing import NamedTuple

import numpy as np

from effcom import checks

MAX_VALUES = 1_000_000
MAX_BYTES = 2**26
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?")
_MISSING = re.compile(r"#[a-z/0]+[!?]?|n/?a|nan|null|none|[+-]?inf|[-?.]+")
_SUMMARY = re.compile(r"((grand |sub)?totals?|sum|average|mean|median|min|max)\W*")
_GAP = "line {} is empty, so a value may be missing: fill it in, or remove the line"
_TOP = 100  # rows among which the header and the delimiter are looked for
_TOP_CHARACTERS = 2**16
_DELIMITERS = ";\t|,"  # the comma comes last, since it may be a decimal mark

Row = tuple[int, list[str]]  # a line's number and its cells


class Table(NamedTuple):
    header: list[str]  # empty if there is none
    rows: list[Row]
    place: int  # of the column to read


class Quantity(NamedTuple):
    name: str  # the column that is read by default
    low: float
    high: float
    units: dict[str, int]  # what may follow a number, and the power of ten that it stands for
    words: dict[str, float]

    def number(self, cell: str) -> float | None:
        """A comma is a decimal mark: no quantity reaches a thousand."""
        text, power = cell.lstrip("'").replace("\N{MINUS SIGN}", "-"), 0
        for unit, exponent in self.units.items():
            if text.endswith(unit):
                text, power = text.removesuffix(unit).rstrip(), exponent
        if not _NUMBER.fullmatch(text):
            return self.words.get(text)
        digits, _, exponent_text = text.replace(",", ".").partition("e")
        return float(f"{digits}e{int(exponent_text or 0) + power}") + 0.0  # so that -0 is 0


def read_column(path: str, column: str | int | None, quantity: Quantity) -> np.ndarray:
    """f64[values]. Errors name the file, the line, the value and the fix."""
    try:
        text = _text(Path(path))
        name = quantity.name if column is None else column
        found = _under_header(text, name) if isinstance(name, str) else None
        return _values(found or _by_place(text, column, quantity), quantity)
    except (ValueError, csv.Error) as error:
        raise ValueError(f"cannot read the trace {path}: {error}") from None


def _text(path: Path) -> str:
    if not path.is_file():
        raise ValueError(f"there is no file {path.absolute()}")
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"it is larger than {MAX_BYTES >> 20} MiB: keep only the column and rows that you need")
    # Numbers are ASCII, so a note in another code page does no harm.
    return path.read_bytes().decode("utf-8-sig", errors="replace")


def _plain(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", cell).split()).casefold()


def _name(cell: str) -> str:
    """So that "SNR (dB)" names the column snr_db."""
    return re.sub(r"[ _()\[\]%-]", "", _plain(cell))


def _rows(text: str, delimiter: str, most: int = MAX_VALUES + _TOP + 1) -> list[Row]:
    """Without comments, empty cells at the end of a row, and empty rows at the end. `most` counts filled rows."""
    # Python's `csv` writes the doubled return on Windows, and old DOS tools the last character.
    lines = io.StringIO(text.replace("\r\r\n", "\n").rstrip("\x1a"), newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows: list[Row] = []
    line = 1
    for raw in reader:
        cells = [_plain(cell) for cell in raw]
        while cells and not cells[-1]:
            cells.pop()
        if cells and not cells[0].startswith(("# ", "sep=", "```")):
            if any(cell.count("\n") > 1 and re.search(r"\n[^\n]*\d\s*\n", cell) for cell in raw):
                raise ValueError(f"line {line} has a quoted cell that swallows the lines after it: close its quote")
            rows.append((line, cells))
            most -= 1
        elif not cells and (rows[-1][1] if rows else raw == [""]):
            rows.append((line, cells))
        if not most:
            break
        line = reader.line_num + 1
    return rows[:-1] if rows and not rows[-1][1] else rows


def _under_header(text: str, name: str) -> Table | None:
    """The column with this name, if there is one."""
    headers = [
        (delimiter, index, len(cells))
        for delimiter in _DELIMITERS
        for index, (_, cells) in enumerate(_rows(text[:_TOP_CHARACTERS], delimiter, _TOP))
        if _name(name) in filter(None, map(_name, cells))
    ]
    if not headers:
        return None
    # The widest one, since a title may be the same word.
    delimiter, index, _ = max(headers, key=lambda header: header[2])
    (line, header), *rows = _rows(text, delimiter)[index:]
    places = [place for place, cell in enumerate(header) if _name(cell) == _name(name)]
    if len(places) > 1:
        raise ValueError(f"line {line} has two columns named {name!r}: rename one")
    return Table(header, rows, places[0])


def _by_place(text: str, column: str | int | None, quantity: Quantity) -> Table:
    """The column with this number, or the only one. Text just above the first value is a header."""

    def is_data(cells: list[str]) -> bool:
        return any(quantity.number(cell) is not None or _MISSING.fullmatch(cell) for cell in cells)

    def cells_of_data(delimiter: str) -> int:
        return sum(len(cells) - 1 for _, cells in _rows(text[:_TOP_CHARACTERS], delimiter, _TOP) if is_data(cells))

    rows = _rows(text, next(filter(cells_of_data, _DELIMITERS), ","))
    starts = (index for index, (_, cells) in enumerate(rows) if cells and (is_data(cells) or cells[0][:1].isdigit()))
    first = next(starts, None)
    if first is None:
        raise ValueError('it holds no numbers: put one on each line, and save it as "CSV UTF-8"')
    header_line, header = rows[first - 1] if first else (0, [])
    if isinstance(column, str):
        raise ValueError(checks.unknown("column", column, header))
    if first == 1 and not header:
        raise ValueError(_GAP.format(header_line))
    rows = rows[first:]
    if column is None:
        if header:  # it may name another quantity, or the opposite of this one
            raise ValueError(
                f"line {header_line} has {header} above the numbers, and no column is named {quantity.name!r}: "
                "give `column` one of these names, or a number from 0"
            )
        for line, cells in rows:
            if any(cells[: len(rows[0][1]) - 1]) or len(cells) > len(rows[0][1]):
                raise ValueError(
                    f"line {line} has several cells, {cells}: give `column` a number from 0. "
                    f"A single column with decimal commas needs the header {quantity.name!r}"
                )
        column = len(rows[0][1]) - 1
    return Table(header if len(header) >= max(len(rows[0][1]), column + 1) else [], rows, column)


def _values(table: Table, quantity: Quantity) -> np.ndarray:
    header, rows, place = table
    gaps, rows = [line for line, cells in rows if not cells], [row for row in rows if row[1]]
    if gaps and not any(any(cells[:-1]) for _, cells in rows):
        raise ValueError(_GAP.format(gaps[0]))
    if not 0 < len(rows) <= MAX_VALUES:
        raise ValueError(f"a trace has from 1 to {MAX_VALUES:,} values, and this has {'more' if rows else 'none'}")
    values = []
    for line, cells in rows:
        if header and cells == header:  # files that were joined
            continue
        cell = cells[place] if place < len(cells) else ""
        if header and len(cells) > len(header):
            raise ValueError(
                f"line {line} has more cells than the header, {cells}: name each column, and quote decimal commas"
            )
        if _SUMMARY.fullmatch(next(filter(None, cells))):
            raise ValueError(f"line {line} looks like a summary and not a measurement, {cells}: remove it")
        if header and "%" in header[place] and "%" not in cell:
            raise ValueError(f"line {line} has {cell!r} under {header[place]!r}: write {cell}%, or rename the column")
        value = quantity.number(cell)
        if value is None or not quantity.low <= value <= quantity.high:
            raise ValueError(
                f"line {line} has {cell!r}: put a number from {quantity.low:g} to {quantity.high:g} there, "
                "or remove the line"
            )
        values.append(value)
    return np.array(values)
