"""The names through which TopoGym's environments can be steered, and which ours do not read."""

import functools
from typing import NoReturn, TypeVar

Class = TypeVar("Class", bound=type)

_STATE = """
    _bumps _canonical_opts _cell_at _chamber_of _chamber_walls _clown_budget _clown_layout
    _clown_prev _clowns _debug _decept_dist _decept_prev _decoy_cells _distractor _episode_return
    _ever_visited _fell _fixed_layout _frozen _h0_merges _hit_ice _known_components _known_uf
    _last_executed _max_steps _max_steps_cfg _melted _motion _n_primitive _open _overlay
    _ricci_overlay _scenario_knobs _sight_cache _sight_layout _state _steps _teleport_start
    _top_size _visible _visited
"""
_RULES = """
    _ADJ _ANSI _BLOCKING _FOURWAY_TURNS _KNOWN_FREE_CODES _SLOT_TILES _actions_search
    _advance_season _agent_tile _auto_goal _betti_of _build_canonical _build_native_spaces
    _build_spaces _canonical _compute_sight_patch _config_class _debug_extras _debug_step
    _default_config _default_obs_mode _describe_obs _dist_to_clown _free_bfs _generate _global_obs
    _goal_cell _goal_override _maybe_slip _move_clowns _note_episode_end _note_observed _obs
    _obs_code _observed_chi _obtain_layout _occlude _on_leave _planning_blocked _planning_teleport
    _post_move_hook _probe_layout _render_ansi _render_overlay _reset_info _reset_runtime
    _resolve_start _setup_deception _sight_patch _sight_state _step_egocentric _step_fourway
    _step_info _step_outcome _step_primitive _texture_block _texture_patch _tile_name _try_enter
"""
INTERNALS = frozenset((_STATE + _RULES).split())


def refuse_internal(name: str, *_: object) -> NoReturn:
    raise AttributeError(
        f"{name} is internal to TopoGym, and the bridge does not have it. To put the agent on a "
        "cell, use reset(options={'teleport': (x, y)}) with teleport=True and a demonstration; to "
        "return to a moment, get_state and set_state; to change a rule, the options of make"
    )


def without_internals(cls: Class) -> Class:
    """Properties refuse these names. Unlike a `__setattr__`, they cost a step nothing."""
    for name in INTERNALS:
        refuse = functools.partial(refuse_internal, name)
        setattr(cls, name, property(refuse, refuse))
    return cls
