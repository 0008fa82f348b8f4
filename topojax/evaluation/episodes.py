"""Whole episodes of a frozen agent: the one loop behind `evaluate`, `score` and the benchmarks.

Lanes play in waves. In a wave each lane plays one episode, or all its consecutive ones.
"""

import dataclasses
import functools
import warnings
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from topojax import checks
from topojax.agents.explorers.method import Trajectory
from topojax.agents.outcomes import success_of
from topojax.agents.policy import Policy, warn_of_new_codes
from topojax.agents.update import Metrics
from topojax.core.arrays import select, side_by_side, tree_bytes
from topojax.core.environment import Environment
from topojax.core.tally import Tally
from topojax.core.timestep import TimeStep
from topojax.core.types import Array, Key, Obs, ParamsT, PyTree, StateT
from topojax.core.validation import check_environment, without_autoreset
from topojax.env.environment import BROKEN, BROKEN_CAUSE, Env
from topojax.env.params import Params
from topojax.env.state import State
from topojax.evaluation.agents import (
    BaseAgent,
    HostAgent,
    HostView,
    MethodAgent,
    PolicyAgent,
    Sight,
)
from topojax.evaluation.confusion import LABELS
from topojax.evaluation.recording import Capture, Captured, Moves, Recorder, seen_in
from topojax.evaluation.runner import has_won, is_over, permitted_starts
from topojax.evaluation.world_run import NEVER
from topojax.questions import Question
from topojax.runs.description import drop_stale_programs
from topojax.runs.device_memory import require_device_memory
from topojax.runs.devices import AS_WRITTEN
from topojax.wrappers.bonus import grid_state

_REDRAWS = 200
PATIENCE = 100_000  # steps, after which an episode that has no known limit is cut
_StateAndObs = tuple[object, Obs | None]


@dataclasses.dataclass(frozen=True)
class Schedule:
    """How episodes are laid out in lanes. It is static under `jit`; `schedule_for` makes one."""

    env: Environment
    episodes: int  # in each world
    lanes: int  # in each world
    limit: int = PATIENCE  # the steps after which an episode is cut, unless it `tracks`
    worlds: int = 1  # side by side
    consecutive: bool = False
    tracks: bool = False  # these are a bank's worlds, and the starts and visits are kept

    @property
    def waves(self) -> int:
        return 1 if self.consecutive else -(-self.episodes // self.lanes)


class Resets(NamedTuple):
    """How the lanes begin."""

    key: Key
    options: Mapping[str, Array] | None = None  # of each lane's reset; else `evaluation_options`
    worlds: int = 1  # the first so many of the schedule's count, and the other lanes are spare


class Visits(NamedTuple):
    """Where the lanes of each world have stood. Planes are (worlds, H, W) int32."""

    counts: Array
    first: Array  # the fewest steps that a lane had taken in its wave on ending one there, or NEVER


class WorldEpisodes(NamedTuple):
    metrics: dict[str, np.ndarray]  # (episodes,): `return`, `length`; perhaps `success`, `cut`
    starts: np.ndarray | None  # (episodes,) int32: the first pose of each
    visits: np.ndarray | None  # (H, W) int32
    states: PyTree = None  # (1 + steps, drawn lanes, ...): what follows an end is void
    steps: dict[str, np.ndarray] | None = None  # recorded, episode after episode
    first_stood: np.ndarray | None = None  # (H, W) int32: see `Visits.first`


class _Lanes(NamedTuple):
    """The lanes between two rounds."""

    key: Key
    memory: object  # the agent's
    state: PyTree
    obs: Obs | None
    tally: Tally
    over: jax.Array  # (lanes,) bool
    left: jax.Array  # (lanes,) int32: the episodes that are still to begin
    metrics: Metrics  # (episodes of a lane, lanes)
    visits: Visits | None
    clock: jax.Array  # (lanes,) int32: the steps taken in this wave, if `visits` are kept
    redrawn: jax.Array  # (lanes,) int32: the broken levels that each has passed over


def evaluate(
    policy: Policy,
    env: Environment[StateT, ParamsT],
    params: ParamsT,
    key: Key,
    episodes: int = 1000,
) -> dict[str, float]:
    """Score a policy over whole episodes, with sampled actions.

    The worlds of a bank take turns in a random order, or by their `world_weights`. An episode
    that has not ended after 100,000 steps, or after `max_steps` if that is more, is cut there.

    Args:
        policy: from `load_policy`, from `train`, or made from a `PPO`.
        env: any environment that fits the policy.
        params: its params.
        key: a PRNG key.
        episodes: how many, each in a lane of its own.

    Returns:
        The mean `return`, which sums `ts.reward`; the mean `length`; and, where `info` has
        `goal_reached`, the share of episodes that end with it as `success`. In a gridworld it is
        the share that stood on the goal at any step. If any were cut, `cut` is their share.
    """
    if not isinstance(policy, Policy):
        raise ValueError(f"policy must be a Policy, got {type(policy).__name__}; see load_policy")
    agent = PolicyAgent(policy)
    schedule = schedule_for(agent, env, params, checks.integer("episodes", episodes, 1, 2**24))
    warn_of_new_codes(policy, schedule.env, params)
    ((_, played),) = play(agent, schedule, params, Resets(key), Capture())
    figures = {name: each for name, each in played.metrics.items() if name not in LABELS}
    return {name: float(each.mean(dtype=float)) for name, each in figures.items()}


def schedule_for(agent: BaseAgent, env: Environment, params: object, lanes: int) -> Schedule:
    """One episode in each of so many lanes, once the agent and the memory are found to suit."""
    env = without_autoreset(agent.prepare(env))
    code = (type(agent.policy), agent.policy.network) if isinstance(agent, PolicyAgent) else ()
    sampler = params.sampler if isinstance(params, Params) else None
    drop_stale_programs(env, *code, *(sampler._functions if sampler else ()))
    if not isinstance(agent, MethodAgent):  # that has few lanes, in a bare gridworld
        needed = lanes * (4 * tree_bytes(check_environment(env, params)) + 2**12)
        require_device_memory(f"{lanes:,} episodes", needed, 1, "use fewer episodes")
    # A wrapper may lengthen the episodes of its `env`, so no limit is below `PATIENCE`.
    return Schedule(env, lanes, lanes, max(PATIENCE, env.step_limit(params) or 0))


def play(
    agent: BaseAgent, schedule: Schedule, params: object, resets: Resets, capture: Capture
) -> Iterator[tuple[int, WorldEpisodes]]:
    """Each world's place and episodes, as soon as they are over. The host sees every round."""
    params, placed = jax.device_put((params, agent))
    recorder, earlier, visits = Recorder(capture, schedule.lanes), list[Metrics](), None
    waiting = np.arange(schedule.worlds) < resets.worlds
    # A policy begins in a bank with a few look-ups, which take far longer to optimise than to run.
    in_bank = isinstance(params, Params) and params.tables is not None
    open_wave = _open_as_written if in_bank and isinstance(agent, PolicyAgent) else _open_optimised
    if isinstance(agent, HostAgent):
        agent.begin(schedule.env, params, schedule.consecutive)

    def episodes_of(place: int, lanes: _Lanes) -> WorldEpisodes:
        metrics = jax.tree.map(lambda *waves: np.concatenate(waves), *earlier, lanes.metrics)
        episodes = episodes_in(schedule, place, metrics, lanes.visits)
        if steps := recorder.steps(place):
            steps["episode_lengths"] = episodes.metrics["length"]
        return episodes._replace(states=recorder.states(place), steps=steps)

    for wave in range(schedule.waves):
        lanes = open_wave(placed, schedule, params, resets, np.int32(wave), visits)
        if (redrawn := np.asarray(lanes.redrawn).max()) >= _REDRAWS:
            raise ValueError(f"{redrawn} draws in a row have failed: {BROKEN_CAUSE}")
        if redrawn:
            warnings.warn(f"{BROKEN_CAUSE}. Others are scored in their place", stacklevel=1)
        while True:
            over, left = np.array(lanes.over), np.array(lanes.left)
            if wave == schedule.waves - 1:
                done = (over & (left == 0)).reshape(schedule.worlds, -1).all(axis=1)
                for place in np.flatnonzero(waiting & done).tolist():
                    yield place, episodes_of(place, lanes)
                waiting &= ~done
            if (starting := over & (left > 0)).any():
                lanes = _restart(placed, schedule, params, lanes)
            elif over.all():
                break
            turn = wave - left + starting
            if isinstance(agent, HostAgent):
                view = _host_view(schedule, resets, lanes, ~over | starting, turn)
                lanes = lanes._replace(memory=agent.ask(view))
            lanes, history, moves = _round(
                placed, schedule, params, lanes, capture.drawn, capture.record
            )
            if isinstance(agent, HostAgent):
                view = view._replace(obs=lanes.obs, live=~np.array(lanes.over))
                agent.observe(view, functools.partial(_present_metrics, lanes))
            recorder.add(history, moves, lanes.over, turn)
        earlier.append(jax.device_get(lanes.metrics))
        visits = lanes.visits


def _host_view(
    schedule: Schedule, resets: Resets, lanes: _Lanes, live: np.ndarray, turn: np.ndarray
) -> HostView:
    """A lane's `turn` is its wave, less the consecutive episodes that it has still to begin."""
    number, first = np.arange(len(live)) % schedule.lanes, np.asarray(lanes.tally.length) == 0
    worlds = np.asarray(resets.options["world"]) if resets.options else np.zeros_like(number)
    episodes = (
        turn + schedule.episodes - 1 if schedule.consecutive else turn * schedule.lanes + number
    )
    return HostView(lanes.obs, live & first, live, worlds, episodes)


def _present_metrics(lanes: _Lanes) -> dict[str, np.ndarray]:
    present = -1 - np.asarray(lanes.left), np.arange(len(lanes.left))
    return {name: np.asarray(each)[present] for name, each in lanes.metrics.items()}


@functools.partial(jax.jit, static_argnums=1)
def play_on_device(
    agent: BaseAgent, schedule: Schedule, params: PyTree, resets: Resets
) -> tuple[Metrics, Visits]:
    """The same episodes as `play` has, in one call. Read a world's with `episodes_in`."""

    def until_one_must_restart(lanes: _Lanes) -> _Lanes:
        return jax.lax.while_loop(
            lambda lanes: ~lanes.over.all() & ~(lanes.over & (lanes.left > 0)).any(),
            lambda lanes: _round(agent, schedule, params, lanes)[0],
            _restart(agent, schedule, params, lanes) if schedule.consecutive else lanes,
        )

    def one_wave(visits: Visits, wave: jax.Array) -> tuple[Visits, Metrics]:
        lanes = _open_optimised(agent, schedule, params, resets, wave, visits)
        if schedule.consecutive:
            lanes = jax.lax.while_loop(lambda now: now.left.any(), until_one_must_restart, lanes)
        else:
            lanes = until_one_must_restart(lanes)
        return lanes.visits, lanes.metrics

    waves = jnp.arange(schedule.waves, dtype=jnp.int32)
    visits, metrics = jax.lax.scan(one_wave, _no_visits(schedule, params), waves)
    return {name: each.reshape(-1, each.shape[-1]) for name, each in metrics.items()}, visits


def episodes_in(
    schedule: Schedule, place: int, metrics: Mapping[str, Array], visits: Visits | None
) -> WorldEpisodes:
    """Those of the world at `place`, from the `(turns, lanes)` metrics of all."""
    lanes, count = slice(place * schedule.lanes, (place + 1) * schedule.lanes), schedule.episodes
    own = {name: np.asarray(each)[:, lanes].flatten()[:count] for name, each in metrics.items()}
    if cut := np.count_nonzero(own["cut"]):
        warnings.warn(
            f"{cut:,} of {count:,} episodes had not ended after {schedule.limit:,} steps, and are "
            "scored as they stood; if they do end, give the environment a max_steps that says when",
            stacklevel=5,
        )
    else:
        del own["cut"]
    if np.any(own.pop("invalid", False)):
        choices = schedule.env.num_actions
        raise ValueError(f"the agent chose an action that is not from 0 to {choices - 1}")
    starts = own.pop("start", None)
    if visits is None:
        return WorldEpisodes(own, starts, None)
    counts, first = (np.array(np.asarray(plane)[place]) for plane in visits)
    return WorldEpisodes(own, starts, counts, first_stood=first)


def _no_visits(schedule: Schedule, params: PyTree) -> Visits:
    shape = schedule.worlds, *params.extent[::-1]
    return Visits(jnp.zeros(shape, jnp.int32), jnp.full(shape, NEVER, jnp.int32))


def _metrics_of(env: Environment, tally: Tally, ts: TimeStep) -> Metrics:
    metrics = {"return": tally.total, "length": tally.length, "cut": ~ts.done} | success_of(ts)
    return metrics | {name: ts.info[name] for name in LABELS if isinstance(env.unwrapped, Question)}


def _metrics_in(lanes: State) -> Metrics:
    """A gridworld's lane stays as it is once its episode has ended."""
    won = has_won(lanes) if lanes.goal_visited is None else lanes.goal_visited
    metrics = {"return": lanes.episode_return, "length": lanes.steps, "success": won}
    return metrics | {"cut": ~is_over(lanes)}


def _open(
    agent: BaseAgent,
    schedule: Schedule,
    params: PyTree,
    resets: Resets,
    wave: jax.Array,
    visits: Visits | None,
) -> _Lanes:
    """The lanes of a wave. Consecutive episodes are all still to begin."""
    env, count, options = schedule.env, schedule.worlds * schedule.lanes, resets.options
    if options is None:
        options = env.evaluation_options(jax.random.split(resets.key, 3)[2], params, count)
    key, keys = agent.opening_keys(resets.key, wave, count)
    state, ts, redrawn = side_by_side(functools.partial(_reset, env, params), keys, options)
    tally = jax.vmap(lambda _: Tally.zero())(keys)
    if schedule.tracks:
        like = _metrics_in(grid_state(state)) | {"start": tally.length, "invalid": ts.done}
    else:  # an environment may tell of its goal only in a step
        like = jax.eval_shape(
            functools.partial(_metrics_of, env), tally, check_environment(env, params)[1]
        )
    turns = schedule.episodes if schedule.consecutive else 1
    place, number = np.divmod(np.arange(count, dtype=np.int32), schedule.lanes)
    wanted = (wave * schedule.lanes + number < schedule.episodes) & (place < resets.worlds)
    return _Lanes(
        key=key,
        memory=agent.start(resets.key, state, params),
        state=state,
        obs=ts.obs if agent.reads_observations else None,
        tally=tally,
        over=~wanted | schedule.consecutive,
        left=jnp.where(wanted & schedule.consecutive, jnp.int32(turns), 0),
        metrics={name: jnp.zeros((turns, count), each.dtype) for name, each in like.items()},
        visits=_no_visits(schedule, params) if schedule.tracks and visits is None else visits,
        clock=jnp.zeros(count, jnp.int32),
        redrawn=redrawn,
    )


_open_optimised = jax.jit(_open, static_argnums=1)
_open_as_written = jax.jit(_open, static_argnums=1, compiler_options=AS_WRITTEN)


def _reset(
    env: Environment, params: object, key: Key, options: Mapping[str, Array]
) -> tuple[object, TimeStep, jax.Array]:
    """`reset`, again and again while it gives a broken level; and how many of those it gave."""

    def again(last: tuple[object, TimeStep, jax.Array]) -> tuple[object, TimeStep, jax.Array]:
        state, ts = env.reset_with(jax.random.fold_in(key, last[2]), params, **options)
        return state, ts, last[2] + ts.info[BROKEN].astype(jnp.int32)

    state, ts = env.reset_with(key, params, **options)
    if BROKEN not in ts.info:
        return state, ts, jnp.int32(0)
    first = state, ts, ts.info[BROKEN].astype(jnp.int32)
    return jax.lax.while_loop(
        lambda last: last[1].info[BROKEN] & (last[2] < _REDRAWS), again, first
    )


@functools.partial(jax.jit, static_argnums=1, donate_argnums=3)
def _restart(agent: BaseAgent, schedule: Schedule, params: PyTree, lanes: _Lanes) -> _Lanes:
    """Begin the next episode of each lane that is between two."""
    key, choice_key, restart_key = jax.random.split(lanes.key, 3)
    starting, options = lanes.over & (lanes.left > 0), {}
    memory, wishes = agent.choose(lanes.memory, choice_key, starting)
    if wishes is not None and lanes.visits is not None:
        world = grid_state(lanes.state).world[0]
        stood = jnp.asarray(lanes.visits.counts)[0] > 0
        options["start"] = permitted_starts(wishes, stood, world, params)[0]

    def begin(
        key: Key, old: _StateAndObs, wanted: jax.Array, own: Mapping[str, jax.Array]
    ) -> _StateAndObs:
        state, ts = schedule.env.restart(key, old[0], params, **own)
        return select(wanted, (state, ts.obs if agent.reads_observations else None), old)

    keys = jax.random.split(restart_key, len(starting))
    state, obs = side_by_side(begin, keys, (lanes.state, lanes.obs), starting, options)
    lanes = lanes._replace(key=key, memory=memory, state=state, obs=obs)
    over, left = lanes.over & ~starting, lanes.left - starting.astype(jnp.int32)
    return lanes._replace(tally=lanes.tally.cleared(starting), over=over, left=left)


@functools.partial(jax.jit, static_argnums=(1, 5), donate_argnums=3)
def _round(
    agent: BaseAgent,
    schedule: Schedule,
    params: PyTree,
    lanes: _Lanes,
    drawn: jax.Array | None = None,
    record: bool = False,
) -> tuple[_Lanes, Captured, Moves | None]:
    """The lanes after `agent.rollout` steps, and what the host is to keep of those steps."""
    env, numbers = schedule.env, np.arange(len(lanes.over), dtype=np.int32)

    def captured(state: object, obs: Obs | None) -> Captured:
        shown = grid_state(state)._replace(visits=None) if isinstance(env.unwrapped, Env) else state
        return Captured(
            states=shown if schedule.tracks else None,
            drawn=None if drawn is None else jax.tree.map(lambda leaf: leaf[drawn], shown),
            recorded=seen_in(env, state, obs, params) if record else None,
        )

    def move(key: Key, state: object, action: jax.Array) -> tuple[object, TimeStep]:
        return env.step(key, state, action, params)

    def step(now: _Lanes, noise: tuple[jax.Array, Key]) -> tuple[_Lanes, tuple[Captured, Moves]]:
        (draw, keys), live = noise, ~now.over
        sight = Sight(now.obs, agent.perceive(env, now.state, params), live)
        memory, action = agent.act(now.memory, sight, draw)
        state, ts = side_by_side(move, keys, now.state, action)
        obs = ts.obs if agent.reads_observations else None
        now = now._replace(memory=memory, state=state, obs=obs, over=now.over | ts.done)
        if not schedule.tracks:  # else the state has it all, and the step is the quicker
            tally = now.tally.added(ts.reward)
            metrics = select(live, _metrics_of(env, tally, ts), now.metrics)
            over = now.over | (tally.length >= schedule.limit)
            now = now._replace(tally=tally, metrics=metrics, over=over)
        reward = jnp.where(live, ts.reward, 0)
        moves = Moves(action, reward, live & ts.terminated, ts.truncated, live)
        return now, (captured(state, ts.final_obs), moves)

    # The steps carry only the metrics of each lane's present episode.
    current = -1 - lanes.left, numbers
    before = {name: each[current] for name, each in lanes.metrics.items()}
    key, noise = agent.round_keys(lanes.key, len(numbers))
    now, stacked = jax.lax.scan(step, lanes._replace(metrics=before, visits=None), noise)
    first, (later, moves) = captured(lanes.state, lanes.obs), stacked
    history = jax.tree.map(lambda a, b: jnp.concatenate([a[None], b]), first, later)
    if lanes.visits is not None:
        begins = (lanes.tally.length == 0) & ~lanes.over
        (x, y), stood = history.states.xy, jnp.concatenate([begins[None], moves.live])
        place, (counts, earliest) = numbers[None] // schedule.lanes, map(jnp.asarray, lanes.visits)
        # A lane's live steps are the first of the round.
        clocks = lanes.clock[None] + np.arange(1, len(moves.live) + 1, dtype=np.int32)[:, None]
        visits = Visits(
            counts.at[place, y, x].add(stood.astype(jnp.int32)),
            earliest.at[place, y[1:], x[1:]].min(jnp.where(moves.live, clocks, NEVER)),
        )
        now = now._replace(clock=lanes.clock + moves.live.sum(axis=0, dtype=jnp.int32))
        start = jnp.where(begins, grid_state(lanes.state).pose, before["start"])
        wrong = moves.live & ((moves.actions < 0) | (moves.actions >= env.num_actions))
        wrong &= not isinstance(agent, HostAgent)  # the host has checked, and may let a step pass
        noted = {"start": start, "invalid": before["invalid"] | wrong.any(axis=0)}
        after = select(lanes.over, before, _metrics_in(grid_state(now.state)) | noted)
        tally = now.tally._replace(length=after["length"])
        percepts = jax.vmap(lambda state: agent.perceive(env, state, params))(history.states)
        taken = Trajectory(percepts, moves.actions, moves.rewards, moves.terminations, moves.live)
        memory = agent.learn(now.memory, lanes.key, taken)
        now = now._replace(memory=memory, tally=tally, metrics=after, visits=visits)
    metrics = jax.tree.map(lambda each, own: each.at[current].set(own), lanes.metrics, now.metrics)
    now = now._replace(key=key, metrics=metrics)
    return now, history._replace(states=None), moves if record else None
