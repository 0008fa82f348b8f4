"""Read a dataset that TopoJAX or TopoGym has written, without LeRobot."""

import io
from typing import TypedDict

import numpy as np
from PIL import Image

from topojax.io.files import StrPath
from topojax_gym_bridge.canonical.dataset.files import DatasetFiles, open_dataset
from topojax_gym_bridge.canonical.dataset.schema import Feature
from topojax_gym_bridge.canonical.manifest import Json

__all__ = ["read_dataset"]

Row = dict[str, np.ndarray | str | float | int | bool]


class Dataset(TypedDict):
    """A whole dataset, in memory.

    Attributes:
        info: the content of `meta/info.json`.
        features: the `dtype`, `shape` and `names` of each column.
        tasks: the instructions, in the order of `task_index`.
        episodes: each episode's `length`, `tasks` and place among the rows, and its `record`: the
            instruction, the goals and the topology.
        topo: the content of `meta/topo.json`.
        rows: a dict for each frame, with every feature and `task`. Images are `(S, S, 3)` uint8
            arrays, vectors are float32 arrays, and the rest are Python's numbers and strings.
        side: empty. TopoGym has it for other simulators.
    """

    info: Json
    features: dict[str, Feature]
    tasks: list[str]
    episodes: list[Json]
    topo: Json
    rows: list[Row]
    side: Json


def read_dataset(path: StrPath) -> Dataset:
    """Read a dataset into memory, and decode its images.

    Args:
        path: the folder of an `EpisodeWriter` or of `assemble`, ours or TopoGym's.

    Returns:
        A dict with `info`, `features`, `tasks`, `episodes`, `topo`, `rows` and `side`.

    Raises:
        ValueError: if it is no such dataset, is damaged, or is newer than this release.
    """
    files = open_dataset(path)
    episodes = [
        {name: column[index] for name, column in files.episodes.items()} | {"record": record}
        for index, record in enumerate(files.records)
    ]
    return Dataset(
        info=files.info,
        features=files.features,
        tasks=files.tasks,
        episodes=episodes,
        topo=files.topo,
        rows=[row for episode in range(len(episodes)) for row in _rows(files, episode)],
        side={},
    )


def _rows(files: DatasetFiles, episode: int) -> list[Row]:
    columns = files.frames(episode)
    try:
        for name, feature in files.features.items():
            if feature["dtype"] == "image":
                columns[name] = [_decoded(image["bytes"]) for image in columns[name]]
            elif feature["shape"] != [1]:
                columns[name] = list(np.array(columns[name], feature["dtype"]))
        columns["task"] = [files.tasks[index] for index in columns["task_index"]]
    except (OSError, SyntaxError, IndexError, TypeError) as error:  # Pillow raises the first two
        raise ValueError(f"episode {episode} of {files.root} is damaged: {error}") from None
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _decoded(png: bytes) -> np.ndarray:
    return np.array(Image.open(io.BytesIO(png), formats=["PNG"]))
