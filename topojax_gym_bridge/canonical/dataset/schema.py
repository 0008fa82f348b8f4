"""The files of a dataset, and what they hold: LeRobot v3.0, and TopoGym's `topo.json` beside it."""

from pathlib import Path
from typing import NotRequired, TypedDict

from topojax_gym_bridge.canonical.manifest import Json

FORMAT = 1  # under FORMAT_KEY in `topo.json`. TopoGym's datasets lack it, and are read as format 1
FORMAT_KEY = "topojax_format"
LEROBOT_VERSION = "v3.0"

INFO_PATH = "meta/info.json"
STATS_PATH = "meta/stats.json"
TOPO_PATH = "meta/topo.json"
TASKS_PATH = "meta/tasks.parquet"
EPISODES_PATH = "meta/episodes/chunk-000/file-000.parquet"
DATA_PATH = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
FILES_PER_CHUNK = 1000

Columns = dict[str, list]  # by feature, a value for each frame. An image is {"bytes": PNG, "path"}


class Feature(TypedDict):
    """A column of the frames. A shape of `[1]` means a single number or text."""

    dtype: str
    shape: list[int]
    names: list[str] | None
    info: NotRequired[Json]


def data_file(root: Path, chunk: int, file: int) -> Path:
    return root / DATA_PATH.format(chunk_index=chunk, file_index=file)
