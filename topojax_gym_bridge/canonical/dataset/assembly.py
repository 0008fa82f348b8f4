"""Merge recorded episodes into one dataset."""

import json
import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import msgspec

from topojax import checks
from topojax.io.files import StrPath, is_partial, require_new_folder
from topojax_gym_bridge.canonical.dataset import schema
from topojax_gym_bridge.canonical.dataset.files import DatasetFiles, checked, open_dataset
from topojax_gym_bridge.canonical.dataset.writer import Episode, split_ranges, write_dataset
from topojax_gym_bridge.canonical.manifest import Json, Split
from topojax_gym_bridge.canonical.spec import CANONICAL_SPEC_VERSION


class _EpisodeTopo(msgspec.Struct):
    """What `topo.json` has for a single episode."""

    manifest: Json
    clock: Json
    split: Split
    licence: Json
    ext: Json


class _Source(NamedTuple):
    position: int
    files: DatasetFiles
    topo: _EpisodeTopo

    @property
    def split(self) -> str | None:
        return self.topo.split["split"]


def assemble(episode_dirs: Iterable[StrPath], out: StrPath, *, group_by_split: bool = True) -> Path:
    """Merge episodes into a new dataset, and renumber them. It appears whole or not at all.

    Args:
        episode_dirs: the folders of `EpisodeWriter`s, ours or TopoGym's, which stay as they are.
            They must agree in features, `fps` and kind of motion. The hidden folder of a writer
            that was killed, or is still at work, is left out with a warning.
        out: the dataset's folder, which must be new or empty.
        group_by_split: put the episodes of a split together, so that `info["splits"]` can give
            their range. Splits come in the order of their first episodes, and episodes without a
            split come last. If false, the given order stays.

    Returns:
        `out`.
    """
    group_by_split = checks.flag("group_by_split", group_by_split)
    folders = _episode_folders(episode_dirs, Path(out))
    require_new_folder(out)
    sources = [_open_source(position, folder) for position, folder in folders.items()]
    first = sources[0]
    for source in sources:
        _require_alike(first, source)

    names = list(dict.fromkeys(source.split for source in sources if source.split is not None))
    if group_by_split:
        sources.sort(key=lambda source: [*names, None].index(source.split))
    ranges = split_ranges([source.split for source in sources])
    if scattered := [name for name in names if name not in ranges]:
        warnings.warn(
            f"other episodes lie among those of {', '.join(scattered)}, so info['splits'] gives no "
            "range for them; see each episode's record, or pass group_by_split=True",
            stacklevel=2,
        )
    episodes = map(_read_episode, sources)
    write_dataset(out, episodes, first.files.features, first.files.fps, _merged_topo(sources))
    return Path(out)


def _episode_folders(given: Iterable[StrPath], out: Path) -> dict[int, Path]:
    """The finished folders, by their position among those given."""
    if isinstance(given, str | os.PathLike):
        raise ValueError(f"episode_dirs must be a list of folders, got the one path {str(given)!r}")
    folders: dict[int, Path] = {}
    seen: set[Path] = set()
    for position, folder in enumerate(map(Path, given)):
        real = folder.resolve()
        if folder.name.startswith(".") and folder.is_file():  # such as a file manager leaves
            continue
        if is_partial(folder):
            message = f"{folder} is left out: its writer was killed, or is still at work"
            warnings.warn(message, stacklevel=3)
            continue
        if out.resolve().is_relative_to(real):
            raise ValueError(
                f"out is {out}, which is or lies in the input {folder}; choose another"
            )
        if real in seen:
            raise ValueError(f"the episode {folder} is given twice")
        seen.add(real)
        folders[position] = folder
    if not folders:
        raise ValueError("there are no episodes to assemble")
    return folders


def _open_source(position: int, folder: Path) -> _Source:
    files = open_dataset(folder)
    if len(files.records) > 1 or "source" in files.records[0]:
        raise ValueError(f"{folder} is already assembled; give the folders of its episodes instead")
    if len(files.tasks) > 1:
        raise ValueError(f"{folder} has {len(files.tasks)} tasks, but an episode has one")
    return _Source(position, files, checked(files.topo, _EpisodeTopo, folder / schema.TOPO_PATH))


def _shared(source: _Source) -> Json:
    """What all episodes of a dataset must have in common."""
    body = source.topo.manifest.get("body")
    return {f"the feature {name!r}": each for name, each in source.files.features.items()} | {
        "fps": source.files.fps,
        # The features do not tell whether action 0 turns left or moves up.
        "motion": body.get("motion") if isinstance(body, dict) else None,
        "licence": source.topo.licence,
    }


def _require_alike(first: _Source, other: _Source) -> None:
    expected, found = _shared(first), _shared(other)
    for name in expected | found:
        if expected.get(name) != found.get(name):
            raise ValueError(
                f"the episodes differ in {name}: {first.files.root} has "
                f"{expected.get(name, 'none')}, and {other.files.root} has "
                f"{found.get(name, 'none')}; assemble them apart"
            )


def _read_episode(source: _Source) -> Episode:
    files = source.files
    images = [name for name, feature in files.features.items() if feature["dtype"] == "image"]
    stats = {name: files.stats(name, 0) for name in images}
    return Episode(files.frames(0), files.tasks[0], source.split, stats)


def _merged_topo(sources: list[_Source]) -> Json:
    manifests: dict[str, int] = {}
    records: Json = {}
    for index, (position, files, topo) in enumerate(sources):
        manifest = json.dumps(topo.manifest, sort_keys=True)
        records[str(index)] = files.records[0] | {
            "source": files.root.name,
            "source_position": position,
            "split": topo.split,
            "licence": topo.licence,
            "ext": topo.ext,
            "manifest_index": manifests.setdefault(manifest, len(manifests)),
        }
    first = sources[0].topo
    merged: Json = {
        "spec_version": CANONICAL_SPEC_VERSION,
        "manifest": first.manifest,
        "clock": first.clock,
        "licence": first.licence,
        "side_streams": {},
        "episodes": records,
    }
    if len(manifests) > 1:
        merged["manifests"] = list(map(json.loads, manifests))
    return merged
