"""`topojax bench --check`: is this machine right, and how fast is it?"""

import functools
import json
import statistics
import time
from pathlib import Path
from typing import NamedTuple, TypedDict

import jax
import numpy as np

from topojax.agents import PPO, visible_codes
from topojax.agents.distributions import draw_uniformly, lane_keys
from topojax.core.environment import Environment
from topojax.core.timestep import TimeStep
from topojax.core.types import Key, ParamsT, StateT
from topojax.core.wrapper import with_autoreset
from topojax.io.files import write_text
from topojax.io.printing import format_table
from topojax.io.progress import track
from topojax.runs.devices import AS_WRITTEN, on_cpu
from topojax.runs.folder import set_aside
from topojax.runs.leaves import named_leaves
from topojax.throughput import sweep
from topojax.throughput.modes import CASES, MODES, Case
from topojax.throughput.workload import Workload, stepper_for
from topojax.training.settings import config_for_device
from topojax.training.sharded import Sharded

REPORT = "check.md"
_COMPARED = 32  # lanes, from all over the batch


class _Row(TypedDict):
    mode: str
    lanes: int
    differences: list[str]
    steps_per_second: float | None
    skipped: str | None  # why it was not played


class Verdict(NamedTuple):
    text: str
    passed: bool


def check(folder: Path, lanes: int | None, seconds: float) -> Verdict:
    """Write `check.md` and `check.json`. `lanes` takes the place of the usual count."""
    usual, hardware = _lanes_of(CASES["plain"]), sweep.machine()
    lanes = lanes or usual
    rows = [
        _row(name, CASES[name], max(1, lanes * _lanes_of(CASES[name]) // usual), seconds)
        for name in track(CASES, len(CASES), "Checking")
    ]
    if all(row["skipped"] for row in rows):
        raise MemoryError(rows[0]["skipped"])
    learner, passed = _time_ppo(seconds), not any(row["differences"] for row in rows)
    report = {"version": 1, "machine": hardware, "lanes": lanes, "passed": passed, "ppo": learner}
    set_aside(folder, ["check.json", REPORT])
    write_text(folder / "check.json", json.dumps(report | {"modes": rows}, indent=2) + "\n")
    table = format_table(["mode", "episodes", "lanes", "steps/s"], map(_line, rows), "<<>>", True)
    text = (
        f"# {sweep.describe(hardware)}\n\nEach mode is played on one device. The episodes of "
        f"{_COMPARED} of its lanes are compared with those of unoptimised code on the CPU.\n\n"
        f"{table}\n\n"
        f"PPO with {learner['lanes']:,} lanes: {learner['steps_per_second']:,.0f} steps a second.\n"
    )
    write_text(folder / REPORT, text)
    return Verdict(text, passed)


def _lanes_of(case: Case) -> int:
    return case.lanes[not on_cpu()]


def _row(name: str, case: Case, lanes: int, seconds: float) -> _Row:
    row = _Row(mode=name, lanes=lanes, differences=[], steps_per_second=None, skipped=None)
    try:
        env, params = case.make()
        stepper = stepper_for(env, params)
        short = stepper._replace(steps_per_call=min(stepper.steps_per_call, lanes * case.steps))
        rates = sweep.rates_of(Workload(short, lanes), seconds)
    except (ImportError, MemoryError) as error:  # it needs an extra, or fewer lanes
        return row | {"skipped": str(error)}
    row["steps_per_second"] = statistics.median(rates)
    return row | {"differences": differences(with_autoreset(env, "--check"), params, lanes, case)}


def _line(row: _Row) -> list[str]:
    if (rate := row["steps_per_second"]) is None:
        return [row["mode"], f"not played: {row['skipped']}", "", ""]
    verdict = f"DIFFERENT: {', '.join(row['differences'])}" if row["differences"] else "the same"
    return [row["mode"], verdict, f"{row['lanes']:,}", f"{rate:,.0f}"]


def differences(
    env: Environment[StateT, ParamsT], params: ParamsT, lanes: int, case: Case
) -> list[str]:
    """The parts of the time steps in which the default device and the CPU disagree.

    The device plays all the `lanes`. None hears from another, so the CPU plays only those compared.
    """
    try:
        cpu = jax.local_devices(backend="cpu")[0]
    except RuntimeError:
        raise ValueError("--check compares with the CPU; add cpu to JAX_PLATFORMS") from None
    compared = np.unique(np.linspace(0, lanes - 1, _COMPARED).astype(np.int32))
    play = functools.partial(random_steps, env, steps=case.steps)
    played = jax.jit(play)(params, np.arange(lanes, dtype=np.int32), compared)
    found = named_leaves(jax.device_get(played))
    with jax.default_device(cpu):
        given = jax.device_put(params, cpu), compared, np.arange(len(compared), dtype=np.int32)
        plain = named_leaves(jax.jit(play, compiler_options=AS_WRITTEN)(*given))
    return [name for name in plain if not _same(found[name], plain[name], case.tolerance)]


def _same(found: np.ndarray, right: np.ndarray, tolerance: float) -> bool:
    if found.dtype.kind == "f":
        return np.allclose(found, right, rtol=tolerance, atol=tolerance / 10)
    return np.array_equal(found, right)


def random_steps(
    env: Environment[StateT, ParamsT],
    params: ParamsT,
    lanes: jax.Array,
    kept: jax.Array,
    steps: int,
) -> TimeStep:
    """Those of the places `kept` among the numbered `lanes`, whose chance follows from numbers."""

    def step(state: StateT, key: Key) -> tuple[StateT, TimeStep]:
        keys = lane_keys(key, lanes)
        actions = jax.vmap(lambda key: draw_uniformly(key, 1, env.action_spec)[0])(keys)
        state, ts = jax.vmap(env.step, (0, 0, 0, None))(keys, state, actions, params)
        return state, jax.tree.map(lambda leaf: leaf[kept], ts)

    state, _ = jax.vmap(env.reset, (0, None))(lane_keys(jax.random.key(0), lanes), params)
    return jax.lax.scan(step, state, jax.random.split(jax.random.key(1), steps))[1]


def _time_ppo(seconds: float) -> dict[str, float]:
    env, params = MODES["plain"]()
    config = config_for_device({})
    sharded = Sharded(PPO(env, config, visible_codes(env, params)), params, [{"seed": 0}], None)
    iterate = sharded.compile(state := sharded.start())
    state = jax.block_until_ready(iterate(state))[0]
    count, began = 0, time.perf_counter()
    while not count or time.perf_counter() - began < seconds:
        state, count = jax.block_until_ready(iterate(state))[0], count + 1
    rate = count * config.batch / (time.perf_counter() - began)
    return {"lanes": config.lanes, "steps_per_second": rate}
