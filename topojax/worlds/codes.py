"""The numbers that name cell types, observed codes, texture slots and headings."""

import enum


class Cell:
    """Cell types, as stored in `World.cells` and `Bank.occupancy`."""

    EMPTY, WALL, HOLE, DOOR, GOAL, HAZARD, WORMHOLE = range(7)
    PADDING = 255


class Seen:
    """Codes in an observation."""

    EMPTY, WALL, HOLE, DOOR, GOAL, OUTSIDE, UNSEEN, AGENT, HAZARD, WORMHOLE = range(10)


class Texture(enum.IntEnum):
    """Texture slots. `World.textures` sets bit `1 << slot`."""

    BLOCKED_LEFT = 0
    BLOCKED_RIGHT = 1
    BLOCKED_ABOVE = 2
    BLOCKED_BELOW = 3
    WATER = 4
    PLATFORM = 5
    LADDER = 6
    BRIDGE = 7
    DOOR = 8
    HALLWAY = 9
    BESIDE_DROP = 10
    GROUND = 11
    INTERIOR = 12
    WORMHOLE = 13
    CLOWN = 14
    TREASURE = 15


UP, RIGHT, DOWN, LEFT = range(4)
STRIDES = ((0, -1), (1, 0), (0, 1), (-1, 0))  # (dx, dy) of each heading; y grows downward
WAVE_STEPS = (20, 40)  # the steps at which the ice grows or melts by one layer
