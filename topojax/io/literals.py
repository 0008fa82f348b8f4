"""Values as people type them."""

import ast
import warnings


def read_literal(value: str) -> object:
    """A Python literal, or else a word or a tuple of words."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Python's, about code that this is not
            return ast.literal_eval(value)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return tuple(word.strip() for word in value.split(",") if word) if "," in value else value
