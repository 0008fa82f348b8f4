"""Episodes into the files of one dataset, a file of frames for each."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from topojax.io.files import StrPath, atomic_folder
from topojax_gym_bridge.canonical.dataset import parquet, schema
from topojax_gym_bridge.canonical.dataset.schema import Columns, Feature
from topojax_gym_bridge.canonical.dataset.stats import Stats, merged_stats, number_stats
from topojax_gym_bridge.canonical.manifest import Json


class Episode(NamedTuple):
    """The frames of an episode, which need not be numbered yet."""

    columns: Columns
    task: str
    split: str | None
    image_stats: dict[str, Stats]


def write_dataset(
    root: StrPath,
    episodes: Iterable[Episode],
    features: Mapping[str, Feature],
    fps: int,
    topo: Json,
) -> None:
    """Write a new dataset, all or nothing. It holds one episode's images and text at a time."""
    tasks: dict[str, int] = {}
    rows: list[Json] = []
    splits: list[str | None] = []
    numbers: dict[str, list[np.ndarray]] = defaultdict(list)
    images: dict[str, list[Stats]] = defaultdict(list)
    total = 0
    with atomic_folder(root) as folder:
        for index, episode in enumerate(episodes):
            task_index = tasks.setdefault(episode.task, len(tasks))
            columns = _numbered(episode.columns, index, total, task_index, fps)
            chunk, file = divmod(index, schema.FILES_PER_CHUNK)
            parquet.write_frames(schema.data_file(folder, chunk, file), columns, features)

            stats = dict(episode.image_stats)
            for name, feature in features.items():
                if feature["dtype"] == "image":
                    images[name].append(stats[name])
                elif feature["dtype"] != "string":
                    numbers[name].append(np.array(columns[name], feature["dtype"]))
                    stats[name] = number_stats(numbers[name][-1])
            frames = range(total, total + len(columns["index"]))
            rows.append(_episode_row(index, episode.task, frames, (chunk, file), stats))
            splits.append(episode.split)
            total = frames.stop

        parquet.write_rows(folder / schema.EPISODES_PATH, rows)
        parquet.write_tasks(folder / schema.TASKS_PATH, list(tasks))
        _write_json(folder / schema.STATS_PATH, _whole_stats(numbers, images))
        _write_json(folder / schema.TOPO_PATH, {schema.FORMAT_KEY: schema.FORMAT} | topo)
        _write_json(folder / schema.INFO_PATH, _info(features, fps, splits, total, len(tasks)))


def split_ranges(splits: Sequence[str | None]) -> dict[str, str]:
    """The episodes of each split as "first:end". A split with others in between has no range."""
    members: dict[str, list[int]] = defaultdict(list)
    for index, name in enumerate(splits):
        if name is not None:
            members[name].append(index)
    return {
        name: f"{found[0]}:{found[-1] + 1}"
        for name, found in members.items()
        if found[-1] - found[0] < len(found)
    }


def _numbered(columns: Columns, episode: int, first: int, task: int, fps: int) -> Columns:
    frames = range(len(columns["action"]))
    return columns | {
        "timestamp": [frame / fps for frame in frames],
        "frame_index": list(frames),
        "episode_index": [episode] * len(frames),
        "index": [first + frame for frame in frames],
        "task_index": [task] * len(frames),
    }


def _episode_row(
    index: int, task: str, frames: range, place: tuple[int, int], stats: Mapping[str, Stats]
) -> Json:
    row: Json = {
        "episode_index": index,
        "tasks": [task],
        "length": len(frames),
        "data/chunk_index": place[0],
        "data/file_index": place[1],
        "dataset_from_index": frames.start,
        "dataset_to_index": frames.stop,
        "meta/episodes/chunk_index": 0,
        "meta/episodes/file_index": 0,
    }
    for feature, found in stats.items():
        row |= {f"stats/{feature}/{name}": value.tolist() for name, value in found.items()}
    return row


def _whole_stats(
    numbers: Mapping[str, list[np.ndarray]], images: Mapping[str, list[Stats]]
) -> Json:
    """A feature without any value is left out: JSON has no NaN, and LeRobot can use no null."""
    stats = {name: merged_stats(parts) for name, parts in images.items()}
    stats |= {name: number_stats(np.concatenate(parts)) for name, parts in numbers.items()}
    return {
        feature: {name: value.tolist() for name, value in found.items()}
        for feature, found in stats.items()
        if found["count"].item()
    }


def _info(
    features: Mapping[str, Feature], fps: int, splits: Sequence[str | None], frames: int, tasks: int
) -> Json:
    return {
        "codebase_version": schema.LEROBOT_VERSION,
        "robot_type": "topogym_grid",
        "fps": fps,
        "features": features,
        "total_episodes": len(splits),
        "total_frames": frames,
        "total_tasks": tasks,
        "chunks_size": schema.FILES_PER_CHUNK,
        "data_files_size_in_mb": 100,
        "video_files_size_in_mb": 200,
        "data_path": schema.DATA_PATH,
        "video_path": None,
        "splits": split_ranges(splits),
    }


def _write_json(path: Path, content: Json) -> None:
    path.write_text(json.dumps(content) + "\n", "utf-8")
