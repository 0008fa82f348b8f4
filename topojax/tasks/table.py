"""Rows of results that print as aligned plain text."""

from typing import Any


class Table(tuple[Any, ...]):
    """A tuple of named tuples. Printing it gives one line a row, under the field names."""

    def __str__(self) -> str:
        if not self:
            return ""
        lines = [list(self[0]._fields), *([_shown(value) for value in row] for row in self)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        pads = ["<" if isinstance(value, str) else ">" for value in self[0]]
        forms = [f"{pad}{width}" for pad, width in zip(pads, widths, strict=True)]
        return "\n".join("  ".join(map(format, line, forms)).rstrip() for line in lines)


def _shown(value: Any) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(_shown, value))})"
    text = f"{value:.3f}" if isinstance(value, float) else str(value)
    return text if text.isprintable() else repr(text)
