"""Earlier checkpoints. In format 1, training's named their leaves; the benchmark numbered them."""

import collections
import re
from collections.abc import Mapping

import jax
import jax.numpy as jnp
import numpy as np

from topojax.core.stream import GOLDEN_STRIDE
from topojax.env.state import State
from topojax.levels.cell_types import TypeBoards
from topojax.levels.level import Level
from topojax.levels.sight import planes_of
from topojax.levels.spec import LevelSpec
from topojax.runs.leaves import named_leaves

FORMER_KINDS = ("benchmark checkpoint",)

_State = collections.namedtuple(
    "_State",
    "world pose steps episode_return stream ending tries winter clowns payments lure visits",
)
# A lane goes on with the stream that it had, in a bank that is taken on trust.
_NEW_FIELDS = {"stride": GOLDEN_STRIDE, "bank": 0, "return_error": 0, "error": 0}
_MOVED = {
    "lanes/tally/total": "lanes/state/episode_return",
    "lanes/tally/length": "lanes/state/steps",
}
# New in format 3.
_STATE_FIELDS = ("/start_horizon", "/start_horizons", "/goal_visited")
_LENGTHS = ("frozen/length", "frozen/efficiency")  # of a finished world
_RENAMED = {
    "/survey/": "/level_tables/",
    "/own/story/": "/own/summary/",
    "/own/summary/hunch": "/own/summary/goal_prior",
}
_PLAYABLE = "level_tables/playable"
_OUTCOMES, _LANE_STATE = "lanes/latest/", "lanes/state/"
# New in format 4, in a finished world.
_CHAMBER_ENTRIES = ("chamber_entries", "frozen/chamber_entries")
_CURRICULUM = ("lanes/state/own/", "store/following", "store/gains", "store/earned", "store/ended")


def from_version_1(
    saved: Mapping[str, np.ndarray], like: object, prefix: str
) -> dict[str, np.ndarray]:
    """The `saved` arrays under the names of the leaves of `like`, as far as they can be found."""
    wanted = named_leaves(like, prefix)
    names = jax.tree.unflatten(jax.tree.structure(like), list(wanted))
    former = jax.tree.map(_former_state, names, is_leaf=lambda part: isinstance(part, State))
    sources = {name: path for path, name in named_leaves(former, prefix).items()}
    if all(map(str.isdecimal, saved)):
        numbered = (name for name in sources if name not in _LENGTHS + _CHAMBER_ENTRIES)
        sources = {name: str(k) for k, name in enumerate(numbered)}
    found = {}
    for name, leaf in wanted.items():
        source = re.sub("^optimiser_state", "moments", _MOVED.get(name) or sources.get(name, ""))
        if source in saved:
            found[name] = saved[source]
        elif (field := name.rpartition("/")[2]) in _NEW_FIELDS:
            found[name] = np.full(leaf.shape, _NEW_FIELDS[field], leaf.dtype)
    return found


def from_version_2(saved: Mapping[str, np.ndarray], like: object) -> dict[str, np.ndarray]:
    """The `saved` arrays, with blanks for what the lanes of `like` keep beyond them.

    A curriculum then has no levels waiting. It chooses them before any is needed.
    """
    groups: tuple[str, ...] = (_OUTCOMES,)
    for former, name in _RENAMED.items():
        saved = {path.replace(former, name): array for path, array in saved.items()}
    saved = {**saved, **{re.sub(r"\bcuriosity\b", "bonus_state", n): a for n, a in saved.items()}}
    if "store/scores" in saved:
        groups += _CURRICULUM
        saved = {re.sub(f"^{_LANE_STATE}", r"\g<0>inner/", name): a for name, a in saved.items()}
    blanks = {
        name: np.zeros(leaf.shape, leaf.dtype)
        for name, leaf in named_leaves(like).items()
        if name.startswith(groups) or name.endswith(_STATE_FIELDS)
    }
    for name in named_leaves(like):
        if name.endswith(_PLAYABLE):
            blanks |= _level_tables(blanks | dict(saved), name.removesuffix(_PLAYABLE))
    return blanks | dict.fromkeys(_LENGTHS, np.array(np.nan, np.float32)) | dict(saved)


def from_version_3(saved: Mapping[str, np.ndarray], like: object) -> dict[str, np.ndarray]:
    """The `saved` arrays, with zeros, which mean unknown, for the steps that entered chambers."""
    wanted = named_leaves(like)
    blanks = {name: np.zeros_like(wanted[name]) for name in _CHAMBER_ENTRIES if name in wanted}
    return blanks | dict(saved)


def reprs_agree(first: object, second: object) -> bool:
    """Whether they name the same classes, and the same values in the fields that both have.

    A run without an identity has only the reprs of its environment, network and curriculum.
    """
    fields = [re.findall(r"(\w+)=(\(.*?\)|[^,()]*)", f"class={text}") for text in (first, second)]
    return all(
        [x for key, x in fields[0] if key == name] == [x for key, x in fields[1] if key == name]
        for name in dict(fields[0]).keys() & dict(fields[1])
    )


def _level_tables(saved: Mapping[str, np.ndarray], lanes: str) -> dict[str, np.ndarray]:
    """What the states at the path `lanes` now keep of their levels. Those had no mechanics."""
    names = [f"{lanes}level/{field}" for field in Level._fields[:4]]
    if not saved.keys() >= set(names):
        return {}

    def planes(level: Level) -> jax.Array:
        types = TypeBoards.packed(level.cells)
        return planes_of(level, level.geometry, types, LevelSpec.of(level, hazards=False))

    level = Level(*(jnp.asarray(saved[name]) for name in names))
    for _ in level.surface.shape:
        planes = jax.vmap(planes)
    return {
        lanes + _PLAYABLE: np.ones(level.surface.shape, bool),
        f"{lanes}level_tables/planes": np.asarray(jax.jit(planes)(level)),
    }


def _former_state(state: object) -> object:
    if not isinstance(state, State):
        return state
    own = state.mechanics.get
    fields = dict(zip(("clowns", "payments"), own("clowns", (None, None)), strict=True))
    fields |= {"tries": own("doors"), "winter": own("seasons")}
    return _State(**{name: getattr(state, name, fields.get(name)) for name in _State._fields})
