"""Players that know an environment from its prompts alone."""

import re
import zlib

import numpy as np

CODES = dict(zip(".#O/GX?!*pq", [0, 1, 2, 3, 4, 5, 6, 8, 9, 10, 11], strict=True))


def view_in(prompt):
    """The codes of the prompt's last view."""
    grid, under = re.findall(r"You see:\n(.*?)\nLegend: .*?\nUnder you: (.)", prompt, re.S)[-1]
    rows = grid.replace("^", under).splitlines()
    return np.array([[CODES[glyph] for glyph in row.split()] for row in rows], np.uint8)


def wander(conversation):
    """A reply that follows from the conversation, and now and then names no action."""
    draw = zlib.crc32(repr(conversation).encode())
    return ["left", "right", "forward", "forward", "forward", "hm"][draw % 6]
