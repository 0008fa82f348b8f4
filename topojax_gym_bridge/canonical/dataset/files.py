"""A dataset on the disk, whose files are checked as they are read."""

import dataclasses
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec
import numpy as np

from topojax.io.files import StrPath, is_partial
from topojax.io.schema import SchemaError, convert, read_json
from topojax_gym_bridge.canonical.dataset import parquet, schema
from topojax_gym_bridge.canonical.dataset.schema import Columns, Feature
from topojax_gym_bridge.canonical.dataset.stats import STAT_NAMES, Stats
from topojax_gym_bridge.canonical.manifest import Json
from topojax_gym_bridge.canonical.spec import CANONICAL_SPEC_VERSION

T = TypeVar("T")
Positive = Annotated[int, msgspec.Meta(ge=1)]
_LARGEST_JSON = 2**31
_DTYPES = ("image", "string", "bool", "int64", "float32")
_EPISODE_COLUMNS = (
    "episode_index",
    "tasks",
    "length",
    "data/chunk_index",
    "data/file_index",
    "dataset_from_index",
    "dataset_to_index",
    "meta/episodes/chunk_index",
    "meta/episodes/file_index",
)


class _Info(msgspec.Struct):
    fps: Positive
    features: dict[str, Feature]
    total_episodes: Positive
    total_frames: Positive
    total_tasks: Positive


class _Versions(msgspec.Struct):
    spec_version: Annotated[str, msgspec.Meta(pattern=r"^\d+\.")]
    format: Positive = msgspec.field(default=1, name=schema.FORMAT_KEY)


class _Topo(msgspec.Struct):
    episodes: dict[str, Json]
    side_streams: Json


@dataclasses.dataclass(frozen=True)
class DatasetFiles:
    """What `meta/` says of a dataset. The frames stay on the disk until they are asked for."""

    root: Path
    info: Json
    topo: Json
    fps: int
    features: dict[str, Feature]
    tasks: list[str]
    episodes: Columns
    records: list[Json]  # of each episode, from `topo.json`

    def frames(self, episode: int) -> Columns:
        chunk, file = (self.episodes[f"data/{name}_index"][episode] for name in ("chunk", "file"))
        path, length = schema.data_file(self.root, chunk, file), self.episodes["length"][episode]
        columns = parquet.read_columns(path, list(self.features))
        if columns["episode_index"] != [episode] * length:
            raise ValueError(
                f"{path} does not belong to this dataset: it should hold the {length} frames of "
                f"episode {episode}, and no others"
            )
        return columns

    def stats(self, feature: str, episode: int) -> Stats:
        names = {name: f"stats/{feature}/{name}" for name in STAT_NAMES}
        columns = parquet.read_columns(self.root / schema.EPISODES_PATH, list(names.values()))
        return {name: np.array(columns[column][episode]) for name, column in names.items()}


def open_dataset(path: StrPath) -> DatasetFiles:
    """Read the description of a dataset, or say why it cannot be read."""
    parquet.require_pyarrow()
    root = Path(path)
    if not root.exists():
        raise FileNotFoundError(f"there is no dataset {root}: the folder does not exist")
    if is_partial(root):
        raise ValueError(f"{root} is unfinished: its writer was killed, or is still at work")
    info, topo = _read_info(root), _read_topo(root)
    described = checked(info, _Info, root / schema.INFO_PATH)
    beside = checked(topo, _Topo, root / schema.TOPO_PATH)
    _read_object(root / schema.STATS_PATH)  # LeRobot needs it
    _require_gridworld(root, described.features, beside.side_streams)

    tasks = parquet.read_columns(root / schema.TASKS_PATH, ["task"])["task"]
    episodes = parquet.read_columns(root / schema.EPISODES_PATH, _EPISODE_COLUMNS)
    numbers = map(str, episodes["episode_index"])
    records = [beside.episodes[number] for number in numbers if number in beside.episodes]
    for kind, listed, found in (
        ("episodes", described.total_episodes, len(episodes["length"])),
        ("episode records", described.total_episodes, len(records)),
        ("frames", described.total_frames, sum(episodes["length"])),
        ("tasks", described.total_tasks, len(tasks)),
    ):
        if listed != found:
            raise ValueError(f"{root} is damaged: it should have {listed} {kind}, but has {found}")
    return DatasetFiles(
        root, info, topo, described.fps, described.features, tasks, episodes, records
    )


def checked(data: object, kind: type[T], path: Path) -> T:
    """The content of the JSON file `path`, as `kind`."""
    try:
        return convert(data, kind)
    except SchemaError as error:
        raise ValueError(f"{path} is damaged: {error}") from None


def _read_object(path: Path) -> Json:
    return checked(read_json(path, "a dataset's description", _LARGEST_JSON), Json, path)


def _read_info(root: Path) -> Json:
    if not (root / schema.INFO_PATH).is_file():
        raise ValueError(f"{root} is not a dataset: it has no {schema.INFO_PATH}")
    info = _read_object(root / schema.INFO_PATH)
    if "codebase_version" not in info:
        raise ValueError(f"{root} is not a dataset: its {schema.INFO_PATH} is not LeRobot's")
    if info["codebase_version"] != schema.LEROBOT_VERSION:
        raise ValueError(
            f"{root} has LeRobot's format {info['codebase_version']}, and this release reads only "
            f"{schema.LEROBOT_VERSION}"
        )
    return info


def _read_topo(root: Path) -> Json:
    path = root / schema.TOPO_PATH
    if not path.is_file():
        raise ValueError(
            f"{root} has no {schema.TOPO_PATH}: it is a LeRobot dataset of another program, or is "
            "incomplete"
        )
    topo = _read_object(path)
    found = checked(topo, _Versions, path)
    if found.format > schema.FORMAT:
        newer = f"format {found.format}, newer than the format {schema.FORMAT}"
    elif _major(found.spec_version) > _major(CANONICAL_SPEC_VERSION):
        newer = f"spec_version {found.spec_version}, newer than the {CANONICAL_SPEC_VERSION}"
    else:
        return topo
    raise ValueError(f"{root} has {newer} that this release reads; upgrade topojax")


def _major(version: str) -> int:
    return int(version.partition(".")[0])


def _require_gridworld(root: Path, features: dict[str, Feature], side_streams: Json) -> None:
    """TopoGym's writer also serves other simulators."""
    problems = [f"the side stream {name!r}" for name in side_streams]
    for name, feature in features.items():
        dtype, shape = feature["dtype"], feature["shape"]
        if dtype not in _DTYPES or len(shape) != (3 if dtype == "image" else 1):
            problems.append(f"the {dtype} feature {name!r} of shape {shape}")
    needed = ("action", "episode_index", "task_index")
    problems += [f"no feature {name!r}" for name in needed if name not in features]
    if problems:
        raise ValueError(
            f"{root} has {problems[0]}; TopoJAX reads only a gridworld's episodes, without video"
        )
