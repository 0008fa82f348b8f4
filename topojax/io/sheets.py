"""Reading a CSV as people and spreadsheets save it."""

import csv
import dataclasses
import difflib
import io
import re
import warnings
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from topojax.io.files import StrPath
from topojax.io.text import read_text

MAX_BYTES = 64 * 2**20
_HEADER_WITHIN = 64 * 2**10  # characters
_DELIMITERS = ",;\t|"
_END = "\x1a"  # DOS's end of file
_WHOLE = re.compile(r"\+?([0-9]{1,19})(?:[.,]0{1,2})?")  # three zeros could be a thousand
_NUMERIC = re.compile(r'("?)\+?[0-9][0-9.,eE+]*\1\s*')
_SCIENTIFIC = re.compile(r"\+?[0-9](?:[.,][0-9]{1,20})?[eE][+-]?[0-9]{1,2}")


@dataclasses.dataclass(frozen=True)
class Line:
    """One row of a table: its cells that are not blank, by column."""

    path: StrPath
    number: int
    cells: dict[str, str]

    def error(self, message: object) -> ValueError:
        return _error(self.path, self.number, message)

    def text(self, column: str) -> str:
        if column not in self.cells:
            raise self.error(f"{column} is empty, and every row needs one")
        return self.cells[column]

    def whole(self, column: str) -> int:
        text = self.text(column)
        if match := _WHOLE.fullmatch(text):
            return int(match[1])
        if _SCIENTIFIC.fullmatch(text) and (value := Decimal(text.replace(",", "."))) == int(value):
            if int(value.as_tuple().exponent) > 0:  # as 4.00E+03, which 4001 is shown as too
                raise self.error(
                    f"{column} is {text!r}, which a spreadsheet may have rounded; give that column "
                    "a format that shows every digit, and save it again"
                )
            return int(value)
        raise self.error(f"{column} must be a whole number in plain digits, got {text!r:.60}")

    def reals(self, column: str) -> list[float]:
        """The numbers of a cell, which spaces separate."""
        words = self.text(column).split()
        try:
            return [float(word.replace(",", ".")) for word in words]
        except ValueError:
            raise self.error(f"{column} must be numeric, got {self.text(column)!r:.60}") from None


class _HeaderRow(NamedTuple):
    number: int
    columns: list[str]
    delimiter: str
    required: list[int]  # the places of those columns

    def fits(self, text: str) -> bool:
        """Whether one line, with any stray quote taken as text, looks like a row of this table."""
        mark = re.escape(self.delimiter)
        cells = re.findall(f' *("[^"]*"|[^{mark}]*){mark}', text + self.delimiter)
        needed = [cells[place] if place < len(cells) else "" for place in self.required]
        return all(needed) and any(map(_NUMERIC.fullmatch, needed))


def read_sheet(
    path: StrPath, required: Sequence[str], optional: Sequence[str] = ()
) -> Iterator[Line]:
    """Read a table whose header may lie below some lines of title.

    Args:
        path: the file, with commas, semicolons, tabs or bars between its cells.
        required: the columns that the header must have. One of them holds whole numbers.
        optional: other columns that the caller reads. A name that nearly is one gets a warning.

    Yields:
        The rows, of which there is at least one. Names of columns are in lower case, with `_`.
    """
    text = read_text(path, "a CSV", MAX_BYTES).rstrip(_END)
    if "\0" in text:
        raise ValueError(f"{path} is not a text file; save the sheet as CSV")
    header = _find_header(path, text, required)
    _warn_of_near_misses(path, header, [*required, *optional])

    lines, columns, empty = text.split("\n"), header.columns, True
    for span, row in _rows(path, f"{text}\n{_END}", header.delimiter):
        number = span.start + 1
        if span.stop > len(lines) and row == [_END]:
            break
        if span.stop > len(lines) or (
            len(span) > 1 and sum(header.fits(lines[k]) or k + 1 == header.number for k in span) > 1
        ):
            problem = 'a quote (") opens a cell that takes in the lines below it'
            raise _error(path, number, f"{problem}; close it, or write out what it stands for")
        if number < header.number:
            if len(row) == len(columns) and header.fits(lines[span.start]) and row[0][:1] != "#":
                problem = f"this row lies above the header, which is on line {header.number}"
                raise _error(path, number, f"{problem}; move the header to the top")
        elif not _is_comment(row) and not _repeats(row, columns):
            if any(row[len(columns) :]):
                problem = f"the row has {len(row)} cells, and the header {len(columns)}"
                raise _error(path, number, problem)
            cells = {name: cell for name, cell in zip(columns, row, strict=False) if name and cell}
            empty = False
            yield Line(path, number, cells)
    if empty:
        raise _error(path, header.number, "there are no rows below the header")


def _find_header(path: StrPath, text: str, required: Sequence[str]) -> _HeaderRow:
    """The first row that names the most required columns, under any delimiter."""
    found = [
        (len({*required} & {*map(_column, row)}), len(row) > 1, -span.start, len(row), mark, row)
        for mark in _DELIMITERS
        for span, row in _rows(path, text[:_HEADER_WITHIN], mark)
    ]
    if not found:
        raise ValueError(f"{path} is empty; it needs a header with {_listed(required)}")
    _, _, start, _, delimiter, names = max(found)
    number, columns = 1 - start, [_column(name) for name in names]
    if missing := [name for name in required if name not in columns]:
        problem = f"the header lacks the required column {_listed(missing)}; "
        problem += f"it has {', '.join(filter(None, columns))!r:.200}"
        if len(text) > _HEADER_WITHIN:
            problem += f", and no line of the first {_HEADER_WITHIN >> 10} KiB is a better header"
        raise _error(path, number, problem)
    if repeated := sorted({name for name in columns if name and columns.count(name) > 1}):
        raise _error(path, number, f"the header has the column {repeated[0]} twice; keep one")
    return _HeaderRow(number, columns, delimiter, [columns.index(name) for name in required])


def _warn_of_near_misses(path: StrPath, header: _HeaderRow, known: Sequence[str]) -> None:
    absent = [name for name in known if name not in header.columns]
    for name in header.columns:
        if name and name not in known:
            parts = [other for other in absent if _has_word(other, name) or _has_word(name, other)]
            if meant := difflib.get_close_matches(name, absent, n=1, cutoff=0.75) or parts:
                problem = f"the column {name!r} is ignored; did you mean {meant[0]!r}?"
                warnings.warn(str(_error(path, header.number, problem)), stacklevel=2)


def _has_word(name: str, word: str) -> bool:
    return len(word) > 3 and f"_{word}_" in f"_{name}_"


def _rows(path: StrPath, text: str, delimiter: str) -> Iterator[tuple[range, list[str]]]:
    """Each row that is not blank, with the lines that it covers, counted from 0."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    start = 0
    try:
        for row in reader:
            cells = [cell.strip().strip("\ufeff\u200b") for cell in row]
            if any(cells):
                yield range(start, reader.line_num), cells
            start = reader.line_num
    except csv.Error as error:
        raise _error(path, start + 1, f"this is not CSV, or a quote is open ({error})") from error


def _error(path: StrPath, number: int, message: object) -> ValueError:
    return ValueError(f"{path}, line {number}: {message}")


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _column(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.lower())


def _repeats(row: list[str], columns: list[str]) -> bool:
    return len(row) == len(columns) and all(map(str.__eq__, map(_column, row), columns))


def _is_comment(row: list[str]) -> bool:
    return row[0].startswith("#") and not any(row[1:])
