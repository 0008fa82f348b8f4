"""A picture of the retina: its eight pixels, over a bar that is green under a valid half."""

import numpy as np

from topojax.tasks.retina.patterns import RetinaPatterns

_PAPER, _DARK, _LIT = (244, 242, 236), (44, 50, 66), (255, 208, 84)
_VALID, _INVALID = (52, 158, 104), (204, 202, 196)
_PITCH, _GAP, _MARGIN = 36, 4, 12


def draw(pattern: int) -> np.ndarray:
    """(72, 320, 3) uint8. Pattern -1, after the last answer, is dark."""
    pattern = max(pattern, 0)
    image = np.full((72, 320, 3), _PAPER, np.uint8)
    halves = RetinaPatterns.pattern_to_observation(pattern).reshape(2, 4)
    for side, valid in enumerate(RetinaPatterns.get_labels(pattern)):
        left = _MARGIN + side * (4 * _PITCH + _MARGIN)
        for index, lit in enumerate(halves[side]):
            x = left + index * _PITCH
            image[_MARGIN : _MARGIN + _PITCH - _GAP, x : x + _PITCH - _GAP] = _LIT if lit else _DARK
        image[52:60, left : left + 4 * _PITCH - _GAP] = _VALID if valid else _INVALID
    return image
