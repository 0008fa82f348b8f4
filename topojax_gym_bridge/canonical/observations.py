"""Canonical observations, of one lane or of many."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from gymnasium import spaces

from topojax.core.types import PyTree
from topojax.env.environment import Env
from topojax_gym_bridge.canonical import spec
from topojax_gym_bridge.canonical.images import Painter
from topojax_gym_bridge.canonical.lane import Lane
from topojax_gym_bridge.canonical.options import LayerOptions
from topojax_gym_bridge.canonical.pose import ANGLES
from topojax_gym_bridge.canonical.text import TAGGED, TEXTURE_SHIFT, THING_SHIFT, Describer
from topojax_gym_bridge.device import Device, portable
from topojax_gym_bridge.topogym.kernel import POSE, Kernel

Batch = dict[str, PyTree]  # arrays with a row for each lane, and tuples of texts
_LONGEST_CELL = 200  # characters of JSON
_THINGS = {category: number for number, category in enumerate(spec.GOAL_CATEGORIES, 1)}


def observation_space(layer: LayerOptions, radius: int) -> spaces.Dict:
    images = [spec.HEAD, spec.TOPDOWN][: 1 + layer.topdown]
    lengths = {
        spec.INSTRUCTION: spec.MAX_INSTRUCTION_LENGTH,
        spec.TEXT: spec.MAX_TEXT_LENGTH,
        spec.STRUCTURED: max(spec.MAX_STRUCTURED_LENGTH, _LONGEST_CELL * (2 * radius + 1) ** 2),
    }
    shape = layer.image_size, layer.image_size, 3
    bound = np.array([math.inf, math.inf, math.pi], np.float32)
    parts: dict[str, spaces.Space] = {spec.STATE: spaces.Box(-bound, bound)}
    parts |= {name: spaces.Box(0, 255, shape, np.uint8) for name in images}
    charset = "".join(sorted(spec.TEXT_CHARSET))
    parts |= {name: spaces.Text(most, charset=charset) for name, most in lengths.items()}
    return spaces.Dict(parts)


def look(lanes: Sequence[Lane], kernel: Kernel, sights: np.ndarray) -> np.ndarray:
    """Tell each lane which cells are under its view, and return those as `(N, n, n)`, or -1."""
    poses = np.array([lane.report[POSE] for lane in lanes]).T
    cells = kernel.views.of(sights, poses, only_free=False)
    for lane, sight in zip(lanes, cells.tolist(), strict=True):
        lane.sight = sight
    return cells.reshape(sights.shape)[:, ::-1]


class Observer:
    """Holds only tables and caches, so copies share it. With `compiled`, JAX draws the images."""

    def __init__(self, layer: LayerOptions, rules: Env, device: Device, compiled: bool) -> None:
        self._arguments = layer, rules, portable(device), compiled
        self._topdown, self._compiled = layer.topdown, compiled
        self._painter, self._describer = Painter(rules, layer.image_size, device), Describer(rules)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Observer, self._arguments

    def __deepcopy__(self, memo: dict[int, object]) -> "Observer":
        return self

    def observe(
        self,
        lanes: Sequence[Lane],
        kernel: Kernel,
        states: np.ndarray,
        sights: np.ndarray,
        seen: Callable[[int], np.ndarray],
    ) -> Batch:
        """The observations of N lanes, from their packed states and `(N, n, n)` views.

        `seen` gives a lane's mask of the free cells that it has seen.
        """
        things = _things_on(look(lanes, kernel, sights), lanes)
        textures = kernel.textures(states, sights) & np.uint16(TAGGED)
        entries = sights | things << THING_SHIFT | textures.astype(np.uint32) << TEXTURE_SHIFT
        texts = [self._describer.describe(view.tobytes()) for view in entries]

        boats, maps = np.array([lane.goals.world.boat for lane in lanes]), None
        if self._topdown:
            known = list(map(seen, range(len(lanes))))
            maps = self._painter.maps(lanes, known, max(kernel.bank.extent))
        tiles = self._painter.tiles(sights, things, textures, boats)
        head, topdown = self._painter.draw(tiles, maps, self._compiled)

        poses = [(*lane.pose[:2], ANGLES[lane.pose.turns]) for lane in lanes]
        batch: Batch = {spec.HEAD: head} | ({} if topdown is None else {spec.TOPDOWN: topdown})
        batch[spec.INSTRUCTION] = tuple(lane.instruction for lane in lanes)
        batch[spec.STATE] = np.array(poses, np.float32)
        batch[spec.TEXT], batch[spec.STRUCTURED] = zip(*texts, strict=True)
        return batch


def _things_on(cells: np.ndarray, lanes: Sequence[Lane]) -> np.ndarray:
    """uint32: for each of the cells of N views, 1 + the index of its goal's category; or 0."""
    things = np.zeros(cells.shape, np.uint32)
    for number, lane in enumerate(lanes):
        for cell, goal in zip(lane.goals.cells, lane.goals.goals, strict=True):
            if cell in lane.sight:
                things[number][cells[number] == cell] = _THINGS[goal.category]
    return things
