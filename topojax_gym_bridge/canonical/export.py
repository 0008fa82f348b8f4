"""Record episodes as LeRobot v3.0 datasets, and merge them."""

from collections.abc import Mapping
from pathlib import Path
from types import TracebackType
from typing import Self

import gymnasium
import msgspec
import numpy as np
from gymnasium import spaces
from gymnasium.vector import VectorEnv

from topojax import checks
from topojax.io.files import StrPath, require_new_folder
from topojax_gym_bridge.canonical import actions
from topojax_gym_bridge.canonical.dataset import frames
from topojax_gym_bridge.canonical.dataset.assembly import assemble
from topojax_gym_bridge.canonical.dataset.parquet import require_pyarrow
from topojax_gym_bridge.canonical.dataset.stats import image_stats
from topojax_gym_bridge.canonical.dataset.writer import Episode, write_dataset
from topojax_gym_bridge.canonical.goals import goals_of
from topojax_gym_bridge.canonical.manifest import Json, Manifest, layered_gridworlds, manifest
from topojax_gym_bridge.canonical.spec import CANONICAL_SPEC_VERSION, INSTRUCTION

__all__ = ["EpisodeWriter", "assemble"]

_LICENCE = {  # the same as TopoGym's, so that the episodes of both can be assembled together
    "profile": "topogym",
    "class": "open",
    "spdx": "MIT",
    "internal_only": False,
    "attributions": [],
    "data": "MIT",
    "assets": "procedural, MIT",
}


class EpisodeWriter:
    """Records one episode in memory, and writes it as a dataset when it is closed.

    Call `start` after the reset, `add` after each step, and then `close` or `abandon`. A `with`
    block closes it at the end. If the block raises, nothing is written and the writer stays open.

    Args:
        root: the dataset's folder, which must be new or empty.
        env: an environment with canonical observations, with or without wrappers.
        fps: the frames in a second, for `timestamp`. A frame is one action.
        video: must be False. Images are stored as PNG.
        lane: which lane to record, if `env` is a vector environment. `start` and `add` then take
            the values of all lanes.
    """

    def __init__(
        self,
        root: StrPath,
        env: gymnasium.Env | VectorEnv,
        fps: int = 8,
        video: bool = False,
        *,
        lane: int | None = None,
    ) -> None:
        require_pyarrow()
        if checks.flag("video", video):
            raise ValueError("video=True is not supported; leave it out, and images are PNG")
        if isinstance(env, VectorEnv) and lane is None:
            raise ValueError("a writer records one episode; say whose with lane=")
        self.root, self._fps, self._lane = Path(root), checks.integer("fps", fps, 1), lane
        self._env, self._manifest = env, manifest(env, lane=lane)
        self._features = frames.frame_features(self._manifest)
        _require_canonical(env, self._manifest)
        self._layer, (gridworld,) = layered_gridworlds(env, lane)
        self._rules, self._gridworld, self._steps = gridworld._kernel.env, gridworld, 0
        require_new_folder(root)
        self._frames: list[Json] = []
        self._histograms: dict[str, np.ndarray] = {}
        self._record: Json = {}
        self._next: frames.Observed | None = None  # None before the start, and after the end
        self._closed = False

    @property
    def fps(self) -> int:
        """The frames in a second."""
        return self._fps

    def __enter__(self) -> Self:
        self._require_open()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if self._closed:
            return
        if error is None:
            self.close()
        else:
            error.add_note(
                f"{self.root} was not written. Its writer still holds {len(self._frames)} frames, "
                "which close() would save."
            )

    def start(self, obs: Mapping[str, object], info: Mapping[str, object]) -> None:
        """Begin the episode.

        Args:
            obs: the observation that `reset` returned, or the step in which a lane was reset.
            info: the `info` beside it.
        """
        self._require_open()
        if self._record:
            raise RuntimeError("start() was already called; use a new writer for each episode")
        own_obs, own_info = self._own(obs), self._own(info)
        first = frames.observed(own_obs, own_info, self._features)
        if isinstance(self._env, VectorEnv) and self._lane is not None:
            own_info = _lane_opening(self._env, self._lane, own_info)
            self._manifest = manifest(self._env, lane=self._lane)  # its world may be another by now
        record = _episode_record(own_info)
        if self._lane is None and not self._gridworld._settings.procedural:
            goals = goals_of(self._gridworld.layout, self._gridworld._settings, self._layer.n_goals)
            if record["privileged"] != goals.described():
                raise ValueError("this reset is of another world than the writer's environment")
        self._record, self._next = record, first

    def add(
        self,
        action: object,
        reward: object,
        terminated: object,
        truncated: object,
        info: Mapping[str, object],
        next_obs: Mapping[str, object],
    ) -> None:
        """Record a step as a frame. The values are copied, and a refused call changes nothing.

        Args:
            action: what `step` was given: a number, a word or a waypoint.
            reward: what `step` returned, as are the rest.
            terminated: whether the episode reached an end.
            truncated: whether its time ran out.
            info: the step's `info`.
            next_obs: the observation after the action, which begins the next frame.
        """
        self._require_open()
        if not self._record:
            raise RuntimeError("call start(obs, info) with what reset returned, before add()")
        if self._next is None:
            raise RuntimeError("the episode has ended; close this writer, and use a new one")
        reward, terminated, truncated, own_info = map(
            self._own, (reward, terminated, truncated, info)
        )
        if isinstance(own_info, Mapping):  # a lane may have begun its next episode in this step
            own_info = own_info.get("final_info", own_info)
        frame = self._next.values | frames.outcome(reward, terminated, truncated, own_info)
        taken = actions.checked(self._own(action), self._layer, self._rules, None).tolist()
        steps = self._steps_after(taken, str(frame["action.words"]).split(), own_info)
        frame["action"] = taken
        frame["is_first"] = not self._frames
        following = None
        if not frame["is_last"]:
            following = frames.observed(self._own(next_obs), own_info, self._features)
        self._frames.append(frame)
        for key, counts in self._next.histograms.items():
            self._histograms[key] = self._histograms.get(key, 0) + counts
        self._next, self._steps = following, steps

    def close(self, root: StrPath | None = None) -> Path:
        """Write the dataset, whole or not at all. If that fails, the writer keeps its frames.

        Args:
            root: another folder to write to, such as after a failure.

        Returns:
            The dataset's folder.
        """
        self._require_open()
        if not self._frames:
            raise RuntimeError("no frames were recorded; add() a step, or abandon() the writer")
        target, split = self.root if root is None else Path(root), self._manifest["split"]
        episode = Episode(
            columns={key: [frame[key] for frame in self._frames] for key in self._frames[0]},
            task=str(self._frames[0][INSTRUCTION]),
            split=split["split"],
            image_stats={k: image_stats(v, len(self._frames)) for k, v in self._histograms.items()},
        )
        topo: Json = {
            "spec_version": CANONICAL_SPEC_VERSION,
            "manifest": self._manifest,
            "clock": {"kind": "decision", "fps": self._fps, "timestamp": "frame_index / fps"},
            "split": split,
            "licence": _LICENCE,
            "ext": {},
            "side_streams": {},
            "episodes": {"0": self._record},
        }
        try:
            write_dataset(target, [episode], self._features, self._fps, topo)
        except OSError as error:
            error.add_note("The writer keeps its frames: close() it again, or close(other_folder).")
            raise
        self.root, self._frames, self._closed = target, [], True
        return target

    def abandon(self) -> None:
        """Forget the episode, and write nothing."""
        self._require_open()
        self._frames, self._closed = [], True

    def _require_open(self) -> None:
        if self._closed:
            raise RuntimeError(f"the writer of {self.root} is already closed or abandoned")

    def _steps_after(self, action: int | list[float], words: list[str], info: object) -> int:
        """The episode's steps, if this `info` is that of `action` taken after the last frame."""
        steps, found = (
            self._steps + len(words) - words.count("stop"),
            frames.entry(info, "steps", "info"),
        )
        if not words or found != steps:
            raise ValueError(
                f"this step does not follow the last frame: its info counts {found} steps, after "
                f"{self._steps} and {words}. Add every step of one episode, and record inside any "
                "wrapper that repeats actions"
            )
        if isinstance(action, int):
            given = actions.word_of(action, self._layer.actions, self._rules.actions)
            if words != [given]:
                raise ValueError(
                    f"the action is {given}, but the step took {words[0]}; record inside any "
                    "wrapper that changes actions"
                )
        return steps

    def _own(self, value: object) -> object:
        return value if self._lane is None else _of_lane(value, self._lane)


def _require_canonical(env: gymnasium.Env | VectorEnv, described: Manifest) -> None:
    space = env.single_observation_space if isinstance(env, VectorEnv) else env.observation_space
    if not isinstance(space, spaces.Dict) or space.spaces.keys() != described["features"].keys():
        raise ValueError(
            "EpisodeWriter records only canonical observations; make the environment with "
            "obs_mode='canonical', and pass it without wrappers that replace or extend them"
        )


def _of_lane(batch: object, lane: int) -> object:
    """A lane's part of a batch. In a dict, Gymnasium's `_key` says which lanes have `key`."""
    if not isinstance(batch, Mapping):
        values = batch if isinstance(batch, list | tuple) else np.asarray(batch)
        if isinstance(values, np.ndarray) and not values.ndim:
            raise ValueError(f"with lane=, pass the values of all lanes, got {batch!r:.80}")
        return values[lane]
    return {
        key: _of_lane(value, lane)
        for key, value in batch.items()
        if not key.startswith("_") and (f"_{key}" not in batch or batch[f"_{key}"][lane])
    }


def _lane_opening(envs: VectorEnv, lane: int, info: object) -> Json:
    """What a single environment's reset would tell. An auto-reset lacks the world's part."""
    layer, (gridworld,) = layered_gridworlds(envs, lane)
    if (state := gridworld._lane_state()) is None or state.steps:
        raise RuntimeError(f"call start() between the reset of lane {lane} and its first step")
    task = frames.entry(info, "instruction", "info")
    if isinstance(task, dict) and task["category"] is None:
        task["goal_index"] = None  # an array holds -1
    goals = goals_of(gridworld.layout, gridworld._settings, layer.n_goals)
    return {"instruction": task, "privileged": goals.described()}


def _episode_record(info: object) -> Json:
    """What only the `info` of a reset tells, copied into JSON's types."""
    name = "the info of start(), which must be that of a reset,"
    instruction, privileged = (frames.entry(info, k, name) for k in ("instruction", "privileged"))
    world = {key: frames.entry(privileged, key, name) for key in ("topology", "goals")}
    record = {"instruction": instruction, "privileged": world}
    return msgspec.to_builtins(record, enc_hook=lambda array: array.tolist())
