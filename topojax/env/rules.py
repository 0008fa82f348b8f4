"""The static half of a gridworld: everything that decides which code is compiled."""

import dataclasses
from collections.abc import Hashable
from typing import TypeVar

import jax

from topojax.core.specs import Spec
from topojax.env.mechanics.mechanic import BuiltIn, Lane, Mechanic
from topojax.env.options import EnvOptions
from topojax.env.params import Params, require_params
from topojax.env.state import State
from topojax.env.terrain import BankTerrain, LevelTerrain, Terrain
from topojax.paint.tiles import Tile
from topojax.worlds.codes import Seen

MechanicT = TypeVar("MechanicT", bound=Mechanic)
FIRST_OWN_CODE = Seen.WORMHOLE + 1


@dataclasses.dataclass(frozen=True, kw_only=True)
class Rules(EnvOptions):
    """The options with their defaults settled, and what follows from them and from the worlds."""

    obs_mode: str = "local"
    slip: bool = False
    extent: tuple[int, int] | None = None  # the largest (w, h), where observations depend on it
    shows_textures: bool = False
    observed: tuple[tuple[Spec, ...], Hashable] | None = None  # of `observation_fn`, flattened

    @property
    def goal_ends_episode(self) -> bool:
        """Whether reaching the goal terminates an episode."""
        return self.goal and self.reward_mode not in ("none", "coverage")

    @property
    def codes(self) -> dict[Tile, int]:
        """The code by which an observation shows each tile of your mechanics."""
        tiles = dict.fromkeys(tile for mechanic in self.mechanics for tile in mechanic.tiles)
        return {tile: code for code, tile in enumerate(tiles, FIRST_OWN_CODE)}


def headings(rules: Rules) -> int:
    """How many poses share a cell."""
    return 4 if rules.actions == "egocentric" else 1


def starts_at_home(rules: Rules) -> bool:
    """Whether every episode but a teleport begins at its world's own start."""
    return rules.start == "world" and rules.start_fn is None


def horizon_follows_start(rules: Rules) -> bool:
    """Whether `make` derives a horizon for every cell that an episode may begin on."""
    return rules.goal and not starts_at_home(rules)


def built_ins(rules: Rules) -> list[BuiltIn]:
    return [mechanic for mechanic in rules.mechanics if isinstance(mechanic, BuiltIn)]


def find_mechanic(rules: Rules, kind: type[MechanicT]) -> MechanicT | None:
    return next((mechanic for mechanic in rules.mechanics if isinstance(mechanic, kind)), None)


def terrain_of(state: State, params: Params, rules: Rules) -> Terrain:
    """The lane's world, as its mechanics have left it."""
    terrain = (
        LevelTerrain(state, params, rules.goal)
        if params.tables is None
        else BankTerrain(state.world, params, state.start_horizon)
    )
    for mechanic in built_ins(rules):
        mechanic.shape_terrain(terrain, state, params.mechanics[mechanic.name])
    return terrain


def lane_for(
    mechanic: Mechanic, state: State, params: Params, rules: Rules, noise: jax.Array | None = None
) -> Lane:
    """What `mechanic` is handed. Without `noise`, its key stays the same for a whole episode."""
    tables, terrain = params.mechanics[mechanic.name], terrain_of(state, params, rules)
    return Lane(state, tables, mechanic.name, terrain, state.stream if noise is None else noise)


def requirements(rules: Rules) -> tuple[tuple[str, Hashable], ...]:
    """What params are compiled for. They serve any rules that ask the same, or for less."""
    extras = {
        "textures": rules.shows_textures and rules.obs_mode == "dict",
        "global planes": rules.obs_mode == "global",
        "deceptive distances": rules.reward_mode == "deceptive",
        "routes": rules.privileged and rules.actions,
        "random starts": rules.start == "random",
        "tile": rules.tile,
        "largest size": rules.extent,
    }
    own = {name: getattr(rules, name) for name in ("mechanics", "view_radius", "goal", "slip")}
    return tuple((own | {name: value for name, value in extras.items() if value}).items())


def require_served(rules: Rules, params: Params) -> None:
    """Raise unless `params` holds what `rules` reads. It runs while tracing and costs no step."""
    require_params(params)
    given = dict(params.compiled_for) | {"largest size": params.extent}
    for name, value in requirements(rules):
        if value != (found := given.get(name, False)):
            raise ValueError(
                f"this env cannot serve these params: it was made for {name} = {value}, and they "
                f"have {found}; use the env that make returned with them"
            )
