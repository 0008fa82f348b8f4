"""What an environment's observations, actions and goals mean, as data that can travel with them."""

import copy
import math
import re
from collections.abc import Mapping
from typing import TypedDict

import gymnasium
from gymnasium.vector import VectorEnv

from topojax import checks
from topojax.io.schema import convert
from topojax.suite.catalogue import HELD_OUT_FAMILIES, split_of_seed
from topojax.version import __version__
from topojax_gym_bridge.canonical import spec
from topojax_gym_bridge.canonical.goals import entry_of, goals_of
from topojax_gym_bridge.canonical.instructions import TEMPLATES
from topojax_gym_bridge.canonical.options import LayerOptions
from topojax_gym_bridge.canonical.vector import LayeredProceduralEnv, LayeredVectorEnv
from topojax_gym_bridge.canonical.wrapper import layer_of
from topojax_gym_bridge.topogym.queries import Queries

Json = dict[str, object]
WAYPOINT_UNITS = {"dx": "cell", "dy": "cell", "dz": "cell", "dyaw": "rad"}
_SYNSETS = {"treasure": "chest.n.02"}  # in WordNet; each other category is its word's first sense
_MEANINGS = (
    "make a quarter turn anticlockwise",
    "make a quarter turn clockwise",
    "go one cell ahead, unless something is in the way",
    "end the episode here",
)


class ObservationFeature(TypedDict):
    """One key of the observation."""

    key: str
    dtype: str
    shape: list[int]
    names: list[str] | None
    units: dict[str, str] | None
    frame: str | None
    description: str
    privileged: bool
    info: Json
    storage: None


class Split(TypedDict):
    """Where a world belongs in the benchmark."""

    split: str | None
    tags: list[str]
    seed: int | None


class Manifest(TypedDict):
    """The description of an environment.

    Attributes:
        spec_version: the version of TopoGym's keys that it follows.
        producer: the `name` and `version` of this library.
        env_id: the environment's id, if it has one.
        features: the type, shape, units and meaning of each canonical observation.
        privileged: the same of `info["privileged"]`.
        frames: the axes of the world's coordinates and of the agent's.
        cameras: how the images are drawn.
        body: how the agent moves.
        actions: the `level` in use, and the meaning of words, waypoints and stops.
        goals: their number and categories.
        instructions: the phrasing in use, and all templates.
        split: the world's `seed`, the `split` in whose band it lies, and `tags` such as
            "holdout:family=GiveUp". Without one fixed world, the first two are None.
    """

    spec_version: str
    producer: dict[str, str]
    env_id: str | None
    features: dict[str, ObservationFeature]
    privileged: dict[str, Json]
    frames: Json
    cameras: dict[str, Json]
    body: Json
    actions: Json
    goals: Json
    instructions: Json
    split: Split


def manifest(
    env: gymnasium.Env | VectorEnv,
    *,
    ext: Mapping[str, Mapping[str, object]] | None = None,
    lane: int | None = None,
) -> Manifest:
    """Describe an environment that has the image-and-language layer. It need not have been reset.

    Args:
        env: from `make`, `wrap` or `make_vec`, with or without wrappers.
        ext: descriptions of privileged fields of your own, by the name of their producer. Each
            appears in `privileged` as "ext.<name>".
        lane: describe this lane of a vector environment, in its present world. If left out, `split`
            has only what holds for every episode of every lane.

    Returns:
        A new dict, which `json` can write.
    """
    layer, gridworlds = layered_gridworlds(env, lane)
    first, side = gridworlds[0], 2 * gridworlds[0].view_radius + 1
    motion = first._settings.options.actions
    splits = list(map(_split, gridworlds))
    if first._settings.procedural and lane is None:
        splits.append(Split(split=None, tags=splits[0]["tags"], seed=None))
    return Manifest(
        spec_version=spec.CANONICAL_SPEC_VERSION,
        producer={"name": "topojax", "version": __version__},
        env_id=_env_id(env, gridworlds),
        features=_features(layer, side),
        privileged=_privileged() | _extensions(ext),
        frames=_frames(motion),
        cameras=_cameras(layer, side),
        body={
            "kind": "grid_agent",
            "dof": 3,
            "can_fly": False,
            "radius_cells": 0.5,
            "step": {"forward_cells": 1, "turn_rad": math.pi / 2},
            "motion": motion,
        },
        actions=_actions(layer, first.view_radius),
        goals=_goals(layer, first),
        instructions={"phrasing": layer.phrasing, "templates": _templates()},
        split=_common_split(splits),
    )


def layered_gridworlds(
    env: gymnasium.Env | VectorEnv, lane: int | None
) -> tuple[LayerOptions, list[Queries]]:
    """The layer's options, and the one gridworld, the chosen lane or all lanes under it."""
    inner = getattr(env, "unwrapped", None)
    if isinstance(inner, LayeredVectorEnv | LayeredProceduralEnv):
        last = inner.num_envs - 1
        lanes = range(last + 1) if lane is None else [checks.integer("lane", lane, 0, last)]
        return inner.layer, [inner._lane(each) for each in lanes]
    if not isinstance(env, gymnasium.Env) or (layer := layer_of(env)) is None:
        raise ValueError(
            "this needs a gridworld from topojax_gym_bridge.make or topojax_gym_bridge.make_vec "
            f"with obs_mode='canonical', got {env!r:.80}"
        )
    if lane is not None:
        raise ValueError(f"lane={lane!r} needs a vector environment, and this is a single one")
    assert isinstance(inner, Queries)
    return layer.options, [inner]


def _env_id(env: gymnasium.Env | VectorEnv, gridworlds: list[Queries]) -> str | None:
    if env.unwrapped.spec is not None:
        return env.unwrapped.spec.id
    ids = {each.world.require_certificate()["id"] for each in gridworlds}
    return ids.pop() if len(ids) == 1 else None


def _split(gridworld: Queries) -> Split:
    # A ready world keeps the seed that it was built from, whatever `make` was given.
    seed = None if gridworld.layout_seed is None else gridworld.layout._seed
    named = entry_of(gridworld.world) or gridworld._settings.entry
    tags = [f"holdout:family={named.family}"] if named and named.family in HELD_OUT_FAMILIES else []
    return Split(split=None if seed is None else split_of_seed(seed), tags=tags, seed=seed)


def _common_split(splits: list[Split]) -> Split:
    names, seeds = {each["split"] for each in splits}, {each["seed"] for each in splits}
    return Split(
        split=names.pop() if len(names) == 1 else None,
        tags=[tag for tag in splits[0]["tags"] if all(tag in each["tags"] for each in splits)],
        seed=seeds.pop() if len(seeds) == 1 else None,
    )


def _features(layer: LayerOptions, side: int) -> dict[str, ObservationFeature]:
    def text(key: str, description: str) -> ObservationFeature:
        return ObservationFeature(
            key=key,
            dtype="string",
            shape=[1],
            names=None,
            units=None,
            frame=None,
            description=description,
            privileged=False,
            info={},
            storage=None,
        )

    def image(key: str, frame: str, description: str) -> ObservationFeature:
        shape, names = [layer.image_size, layer.image_size, 3], ["height", "width", "channels"]
        found = text(key, description)
        found.update({"dtype": "uint8", "shape": shape, "names": names, "frame": frame})
        return found

    units = {"ego.x": "cell", "ego.y": "cell", "ego.yaw": "rad"}
    state = text(spec.STATE, "cells forward, cells left and yaw, from the episode's first pose")
    state.update({"dtype": "float32", "shape": [3], "names": [*units], "units": units})
    state["frame"] = "ego"
    features = [
        image(
            spec.HEAD, "ego_topdown", f"what the agent sees of the {side}x{side} cells around it"
        ),
        text(spec.INSTRUCTION, "what the agent is asked to do; the same throughout an episode"),
        state,
        text(spec.TEXT, "the nearest and most notable parts of the view, in sentences"),
        text(spec.STRUCTURED, "JSON with the tags of the agent's cell, and the cells in sight"),
    ]
    if layer.topdown:
        features.append(image(spec.TOPDOWN, "world", "the agent on a map of what it has seen"))
    return {feature["key"]: feature for feature in features}


def _privileged() -> dict[str, Json]:
    pose = {"x": "cell", "y": "cell", "yaw": "rad"}
    number: Json = {"shape": [], "per": "step"}
    place: Json = {"frame": "world", "per": "step"}
    fields: dict[str, Json] = {
        "world_pose": place | {"shape": [3], "names": [*pose], "units": pose},
        "goal_pose": place | {"shape": [2], "names": ["x", "y"], "units": "cell", "nullable": True},
        "d_goal": number
        | {"units": "cell", "nullable": True}
        | {"description": "the fewest cells to the episode's goal, through open or shut doors"},
        "goal_visible": number | {"dtype": "bool"},
        "region_id": number
        | {"dtype": "int64", "description": "which of the topology's regions the agent is in"},
        "topology": {"per": "episode", "description": "the invariants, regions and features"},
        "goals": {"per": "episode", "description": "where each goal lies, and what it is"},
    }
    return copy.deepcopy(fields)


def _extensions(ext: Mapping[str, Mapping[str, object]] | None) -> dict[str, Json]:
    given = convert({} if ext is None else ext, dict[str, Json], ["ext"])
    for name in given:
        if not re.fullmatch(r"[\w-]+", name, re.ASCII):
            raise ValueError(f"a name in ext may have only letters, digits, _ and -, got {name!r}")
    return {f"ext.{name}": copy.deepcopy(fields) for name, fields in given.items()}


def _frames(motion: str) -> Json:
    return {
        "world": {"axes": "x right, y down", "units": "cell", "yaw": "from +x toward +y"},
        "ego": {
            "convention": "REP-103",
            "axes": "x forward, y left",
            "yaw": "counter-clockwise",
            "units": "cell, rad",
            "origin": "where the agent stood and faced when the episode began",
            "on_glued_worlds": "the sum of the moves made, which never wraps at a seam",
        },
        "episode_frame": "per_episode" if motion == "egocentric" else "per_world",
    }


def _cameras(layer: LayerOptions, side: int) -> dict[str, Json]:
    above: Json = {"model": "orthographic_topdown", "intrinsics": None}
    head: Json = {
        "facing": "up",
        "cells": [side, side],
        "px_per_cell": layer.image_size // side,
        "theme": "classic",
        "T_body_cam": None,
        "note": "a square tile for each cell, seen from above and without perspective",
    }
    cameras = {"head": above | head}
    if layer.topdown:
        cameras["topdown"] = above | {"frame": "world"}
    return cameras


def _actions(layer: LayerOptions, view_radius: int) -> Json:
    meanings = dict(zip(spec.WORDS, _MEANINGS, strict=True))
    return {
        "level": layer.actions,
        "words": {"vocab": list(spec.WORDS), "semantics": meanings},
        "waypoint": {
            "names": list(WAYPOINT_UNITS),
            "units": dict(WAYPOINT_UNITS),
            "frame": "ego at issue",
            "range_cells": view_radius,
            "dz": "has no effect",
            "planner": "the fewest primitives, through cells that were seen to be free",
            "uses_privileged_map": False,
        },
        "stop": {
            "stop_to_succeed": layer.stop_to_succeed,
            "goal_radius_cells": spec.GOAL_RADIUS,
            "default": "without stop_to_succeed, arriving wins and a stop gives up",
        },
    }


def _goals(layer: LayerOptions, gridworld: Queries) -> Json:
    own = [goal.category for goal in goals_of(gridworld.layout, gridworld._settings, 1).goals]
    labels = own and [*own, *spec.EXTRA_CATEGORIES][: layer.n_goals]
    found = [{"label": label, "synset": _SYNSETS.get(label, f"{label}.n.01")} for label in labels]
    return {"n_goals": layer.n_goals, "categories": found or None}


def _templates() -> dict[str, list[str]]:
    slots = {"goto": "{target}", "goto_place": "{place}"}
    return {
        task: [template.format(slots.get(task)) for template in templates]
        for task, templates in TEMPLATES.items()
    }
