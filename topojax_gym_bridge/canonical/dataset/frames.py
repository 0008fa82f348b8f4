"""The columns of a recorded frame, and their values from what an environment returns."""

import io
import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from PIL import Image

from topojax import checks
from topojax_gym_bridge.canonical.dataset.schema import Feature
from topojax_gym_bridge.canonical.manifest import WAYPOINT_UNITS, Json, Manifest

_FLAGS = ("next.done", "next.success", "is_first", "is_last", "is_terminal")
_INDICES = ("frame_index", "episode_index", "index", "task_index")


class Observed(NamedTuple):
    """The part of a frame that is known before its action. It shares nothing with its source."""

    values: Json
    histograms: dict[str, np.ndarray]  # of each image: (3, 256) counts of pixels


def frame_features(manifest: Manifest) -> dict[str, Feature]:
    """Every column of the frames, as `info.json` describes it."""
    features: dict[str, Feature] = {}
    for key, each in manifest["features"].items():
        features[key] = Feature(dtype=each["dtype"], shape=each["shape"], names=each["names"])
        if each["dtype"] == "uint8":
            features[key].update({"dtype": "image", "info": {"storage": "png"}})
    waypoint, word = _vector(*WAYPOINT_UNITS), Feature(dtype="int64", shape=[1], names=["word"])
    return features | {
        "action": waypoint if manifest["actions"]["level"] == "waypoint" else word,
        "action.words": _single("string"),
        "action.waypoint": waypoint,
        "next.reward": _single("float32"),
        **dict.fromkeys(_FLAGS, _single("bool")),
        "privileged.goal_visible": _single("bool"),
        "privileged.world_pose": _vector("x", "y", "yaw"),
        "privileged.goal_pose": _vector("x", "y"),
        "privileged.d_goal": _single("int64") | {"info": {"missing": -1, "units": "cell"}},
        "privileged.region_id": _single("int64"),
        "timestamp": _single("float32"),
        **dict.fromkeys(_INDICES, _single("int64")),
    }


def observed(obs: object, info: object, features: Mapping[str, Feature]) -> Observed:
    """Copy an observation and the privileged fields beside it, and encode its images."""
    found = Observed(_privileged(entry(info, "privileged", "info")), {})
    for key, feature in features.items():
        if not key.startswith("observation."):
            continue
        value = entry(obs, key, "the observation")
        if feature["dtype"] == "string":
            found.values[key] = str(value)
        elif feature["dtype"] == "image":
            image, png = Image.fromarray(_pixels(key, value, feature)), io.BytesIO()
            image.save(png, "PNG")
            found.values[key] = {"bytes": png.getvalue(), "path": None}
            found.histograms[key] = np.reshape(image.histogram(), (3, 256))
        else:
            found.values[key] = floats(key, value, feature["shape"])
    return found


def outcome(reward: object, terminated: object, truncated: object, info: object) -> Json:
    """The part of a frame that tells what its action did."""
    terminal = checks.flag("terminated", terminated)
    done = checks.flag("truncated", truncated) or terminal
    (reward,) = floats("reward", [reward], [1])
    if not math.isfinite(reward):
        raise ValueError(f"reward must be finite, got {reward}")
    taken = entry(info, "canonical", "info")
    return {
        "action.words": " ".join(np.asarray(entry(taken, "words", "info"), str)),
        "action.waypoint": floats("waypoint", entry(taken, "waypoint", "info"), [4]),
        "next.reward": reward,
        "next.done": done,
        "next.success": bool(entry(info, "success", "info")),
        "is_last": done,
        "is_terminal": terminal,
    }


def entry(mapping: object, key: str, name: str) -> object:
    if not isinstance(mapping, Mapping) or key not in mapping:
        raise ValueError(
            f"{name} has no {key!r}; pass what the environment returned, in the documented order"
        )
    return mapping[key]


def floats(name: str, value: object, shape: list[int]) -> list[float]:
    array = np.asarray(value)
    if array.dtype.kind not in "iuf" or list(array.shape) != shape:
        raise ValueError(f"{name} must be {shape[0]} real number(s), got {value!r:.80}")
    return array.astype(float).tolist()


def _privileged(fields: object) -> Json:
    names = "world_pose", "goal_pose", "d_goal", "region_id", "goal_visible"
    pose, goal, distance, region, visible = (entry(fields, name, "info") for name in names)
    return {
        "privileged.world_pose": floats("world_pose", pose, [3]),
        "privileged.goal_pose": [math.nan] * 2 if goal is None else floats("goal_pose", goal, [2]),
        "privileged.d_goal": -1 if distance is None else checks.integer("d_goal", distance, -1),
        "privileged.region_id": -1 if region is None else checks.integer("region_id", region, -1),
        "privileged.goal_visible": bool(visible),
    }


def _pixels(key: str, value: object, feature: Feature) -> np.ndarray:
    array = np.asarray(value)
    if array.dtype != np.uint8 or list(array.shape) != feature["shape"]:
        raise ValueError(
            f"{key} must be uint8 of shape {tuple(feature['shape'])}, got {array.dtype} of shape "
            f"{array.shape}; record it before a wrapper changes it"
        )
    return array


def _single(dtype: str) -> Feature:
    return Feature(dtype=dtype, shape=[1], names=None)


def _vector(*names: str) -> Feature:
    return Feature(dtype="float32", shape=[len(names)], names=list(names))
