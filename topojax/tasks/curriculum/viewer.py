"""The curriculum grid as text and as a picture."""

import numpy as np

from topojax.tasks.curriculum.types import CurriculumState

_SYMBOLS = np.array(list(".#GA"))
_COLOURS = np.array([(244, 242, 236), (44, 50, 66), (52, 158, 104), (46, 104, 214)], np.uint8)
_LINES = (214, 212, 205)


def write(state: CurriculumState, grid_size: tuple[int, int]) -> str:
    return "\n".join(" ".join(row) for row in _SYMBOLS[_codes(state, grid_size)])


def draw(state: CurriculumState, grid_size: tuple[int, int]) -> np.ndarray:
    """The agent is blue, the goal green, obstacles dark."""
    pitch = int(np.clip(512 // max(grid_size), 4, 32))
    image = _COLOURS[_codes(state, grid_size)].repeat(pitch, axis=0).repeat(pitch, axis=1)
    image = np.pad(image, ((0, 1), (0, 1), (0, 0)))
    image[::pitch] = image[:, ::pitch] = _LINES
    return image


def _codes(state: CurriculumState, grid_size: tuple[int, int]) -> np.ndarray:
    codes = np.zeros(grid_size, np.uint8)
    obstacles = np.asarray(state.obstacles)
    codes.flat[obstacles[obstacles >= 0]] = 1
    codes.flat[int(state.goal)] = 2
    codes.flat[int(state.agent)] = 3
    return codes
