"""From worlds and options to a gridworld and its params."""

import dataclasses

import jax
import numpy as np

from topojax.bank import Bank
from topojax.bank.packing import Packing
from topojax.bank.phases import Phase
from topojax.bank.routes import horizon_table, lure_table, route_table, start_table
from topojax.bank.tables import TableOptions, Tables, compile_tables
from topojax.core.specs import Spec, widest_spec
from topojax.core.weights import read_weights
from topojax.env.environment import Env
from topojax.env.mechanics.boat import Boat
from topojax.env.mechanics.clowns import Clowns
from topojax.env.mechanics.doors import Doors
from topojax.env.mechanics.hazards import Hazards
from topojax.env.mechanics.mechanic import BuiltIn, Mechanic
from topojax.env.mechanics.seasons import Seasons
from topojax.env.mechanics.wormholes import Wormholes
from topojax.env.options import EnvOptions, Options
from topojax.env.params import Params, read_max_steps
from topojax.env.pixels import view_atlas
from topojax.env.rules import built_ins, headings, horizon_follows_start, requirements
from topojax.env.terrain import present
from topojax.levels.samplers import Sampler
from topojax.worlds.codes import Cell
from topojax.worlds.routes import horizon_for
from topojax.worlds.world import World

_TILE = 8


def compile_env(source: Bank | Sampler, options: Options) -> tuple[Env, Params]:
    """The environment, and its params as NumPy arrays that are not yet on any device."""
    env = _rules_for(source, options)
    params = Params(
        tables=None,
        sampler=None,
        mechanics=dict.fromkeys(mechanic.name for mechanic in env.mechanics),
        p_slip=np.asarray(options.p_slip, np.float32) if env.slip else None,
        max_steps=None if options.max_steps is None else read_max_steps(options.max_steps),
        world_weights=None,
        atlas=view_atlas(env.codes, env.tile, 2 * env.view_radius + 1) if env.tile else None,
        extent=source.extent,
        uniform=True,
        compiled_for=requirements(env),
    )
    if isinstance(source, Bank):
        params = _with_bank(params, source, env, options)
    else:
        params = _with_sampler(params, source, options)
    return env if env.observation_fn is None else _with_observed(env, params), params


def built_in_mechanics(options: Options) -> list[BuiltIn]:
    """All that worlds can bring with them, in the order in which they act."""
    at_home = options.start == "world" and options.start_fn is None
    clowns = Clowns(pays=options.reward_mode != "none", from_start=at_home)
    return [Doors(), Boat(), Seasons(options.season), Wormholes(), Hazards(), clowns]


def _rules_for(source: Bank | Sampler, options: Options) -> Env:
    worlds = source.worlds if isinstance(source, Bank) else ()
    needed = () if isinstance(source, Bank) else source.spec.mechanics
    found = [
        mechanic
        for mechanic in built_in_mechanics(options)
        if mechanic.name in needed or any(map(mechanic.occurs_in, worlds))
    ]
    names = [mechanic.name for mechanic in (*found, *options.mechanics)]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"two mechanics are named {repeated[0]!r}; override the name of one")
    obs_mode = options.obs_mode or ("local" if options.actions == "egocentric" else "vector")
    track = options.track
    if track == "none" and (options.track_betti or options.reward_mode == "coverage"):
        track = "episode"
    stays = (len(worlds) == 1 or track == "lifetime") and options.world_weights is None
    given = {each.name: getattr(options, each.name) for each in dataclasses.fields(EnvOptions)}
    return dataclasses.replace(
        Env(**given),
        obs_mode=obs_mode,
        slip=options.p_slip > 0,
        next_world=options.next_world or ("same" if stays else "sample"),
        track=track,
        mechanics=(*found, *options.mechanics),
        extent=None if obs_mode in ("local", "rgb") else source.extent,
        shows_textures=obs_mode in ("vector", "dict") and any(map(_has_textures, worlds)),
        tile=(options.tile or _TILE) if obs_mode == "rgb" else None,
    )


def _with_bank(params: Params, bank: Bank, env: Env, options: Options) -> Params:
    worlds = bank.worlds

    def kinds_of(world: World) -> list[np.ndarray]:
        kinds = np.where((world.cells == Cell.GOAL) & (not env.goal), Cell.EMPTY, world.cells)
        phases = [kinds.ravel()]
        for mechanic in built_ins(env):
            phases = mechanic.phases(world, phases)
        return phases

    packing = Packing(worlds, (len(kinds_of(world)) for world in worlds))
    horizons = (
        bank.horizon(index) if env.goal else horizon_for(world, None)
        for index, world in enumerate(worlds)
    )
    needed = TableOptions(
        radius=env.view_radius,
        switches=Doors() in env.mechanics,
        textures=any(map(_has_textures, worlds)),
        texture_views=env.shows_textures and env.obs_mode == "dict",
        planes=env.obs_mode == "global",
    )
    tables = compile_tables(
        packing,
        lambda world: [Phase.of(world, kinds) for kinds in kinds_of(world)],
        packing.per_world(horizons),
        needed,
    )
    weights = options.world_weights
    return dataclasses.replace(
        params,
        tables=_with_routes(tables, packing, env),
        mechanics={mechanic.name: mechanic.compile(packing) for mechanic in env.mechanics},
        world_weights=None
        if weights is None
        else read_weights("world_weights", weights, len(bank)),
        uniform=max(packing.phases) == 1 and bool((bank.sizes == bank.extent).all()),
    )


def _with_routes(tables: Tables, packing: Packing, env: Env) -> Tables:
    worlds = packing.worlds
    if env.reward_mode == "deceptive":
        tables = tables._replace(lure=packing.per_cell(map(lure_table, worlds), np.int32))
    if env.privileged:
        routes = (route_table(world, env.actions) for world in worlds)
        tables = tables._replace(routes=packing.per_cell(routes, np.int32, headings(env)))
    if env.start == "random":
        starts = [start_table(world, env.actions, env.goal) for world in worlds]
        counts = packing.per_world(map(len, starts))
        tables = tables._replace(starts=packing.per_cell(starts, np.int32), start_counts=counts)
    if horizon_follows_start(env):
        horizons = (horizon_table(world, env.actions) for world in worlds)
        tables = tables._replace(start_horizons=packing.per_cell(horizons, np.int32))
    return tables


def _with_sampler(params: Params, sampler: Sampler, options: Options) -> Params:
    if options.world_weights is not None:
        raise ValueError("world_weights weighs the worlds of a bank, and a sampler has none")
    for mechanic in options.mechanics:
        if type(mechanic).prepare is not Mechanic.prepare:
            raise ValueError(
                f"{type(mechanic).__name__} prepares each world on the host, where levels never "
                "are; let it read lane.state.level and its extras, or use a bank"
            )
    return dataclasses.replace(params, sampler=sampler)


def _with_observed(env: Env, params: Params) -> Env:
    """`env` with the spec of its `observation_fn`. A part that passes through keeps its bounds."""
    function, plain = present(env.observation_fn), dataclasses.replace(env, observation_fn=None)
    specs = []

    def try_out(params: Params) -> None:
        state, ts = plain.reset(jax.random.key(0), params)
        known = zip(jax.tree.leaves(ts.obs), jax.tree.leaves(plain.observation_spec), strict=True)
        kept = {id(array): spec for array, spec in known}

        def spec_of(part: object) -> Spec:
            if isinstance(part, dict):
                return {name: spec_of(value) for name, value in part.items()}
            if not isinstance(part, jax.Array | np.ndarray | np.generic):
                raise ValueError(
                    f"observation_fn must return an array or a dict of arrays, got {part!r:.60}"
                )
            return kept.get(id(part)) or widest_spec(part.shape, jax.numpy.asarray(part).dtype)

        specs.append(spec_of(function(state, ts.obs, params)))

    jax.eval_shape(try_out, params)
    parts, structure = jax.tree.flatten(specs[0])
    return dataclasses.replace(env, observed=(tuple(parts), structure))


def _has_textures(world: World) -> bool:
    return world.scenario or bool(world.textures.any())
