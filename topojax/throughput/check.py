"""`topojax bench --check`: is this machine right, and how fast is it?"""

import functools
import json
import time
from pathlib import Path
from typing import NamedTuple, TypedDict

import jax
import numpy as np

from topojax.agents import PPO, visible_codes
from topojax.agents.distributions import draw_uniformly
from topojax.core.environment import Environment
from topojax.core.timestep import TimeStep
from topojax.core.types import ParamsT, StateT
from topojax.io.files import write_text
from topojax.io.printing import format_table
from topojax.io.progress import track
from topojax.runs.devices import AS_WRITTEN, on_cpu
from topojax.runs.folder import set_aside
from topojax.runs.leaves import named_leaves
from topojax.throughput import sweep
from topojax.throughput.modes import MODES
from topojax.throughput.workload import stepper_for
from topojax.training.settings import config_for_device
from topojax.training.sharded import Sharded

REPORT = "check.md"
_LANES, _STEPS = 32, 256


class _Row(TypedDict):
    mode: str
    differences: list[str]
    steps_per_second: float | None


class Verdict(NamedTuple):
    text: str
    passed: bool


def check(folder: Path, lanes: int | None, seconds: float) -> Verdict:
    """Write `check.md` and `check.json`."""
    lanes, hardware = lanes or (4096 if on_cpu() else 65536), sweep.machine()
    rows: list[_Row] = []
    for name in track(MODES, len(MODES), "Checking"):
        env, params = MODES[name]()
        timed = list(sweep.sweep(name, stepper_for(env, params), [lanes], seconds))
        rate = timed[0]["steps_per_second"] if timed else None
        rows.append(
            {"mode": name, "differences": differences(env, params), "steps_per_second": rate}
        )
    learner, passed = _time_ppo(seconds), not any(row["differences"] for row in rows)
    report = {"version": 1, "machine": hardware, "lanes": lanes, "passed": passed, "ppo": learner}
    set_aside(folder, ["check.json", REPORT])
    write_text(folder / "check.json", json.dumps(report | {"modes": rows}, indent=2) + "\n")
    lines = (
        [
            row["mode"],
            f"DIFFERENT: {', '.join(row['differences'])}" if row["differences"] else "the same",
            "out of memory"
            if row["steps_per_second"] is None
            else f"{row['steps_per_second']:,.0f}",
        ]
        for row in rows
    )
    table = format_table(["mode", "episodes", f"steps/s, {lanes:,} lanes"], lines, "<<>", True)
    text = (
        f"# {sweep.describe(hardware)}\n\nEach mode's episodes ({_LANES} lanes of {_STEPS} steps) "
        f"are compared with those of unoptimised code on the CPU.\n\n{table}\n\n"
        f"PPO with {learner['lanes']:,} lanes: {learner['steps_per_second']:,.0f} steps a second.\n"
    )
    write_text(folder / REPORT, text)
    return Verdict(text, passed)


def differences(env: Environment[StateT, ParamsT], params: ParamsT) -> list[str]:
    """The parts of the time steps in which the default device and the CPU disagree."""
    try:
        cpu = jax.local_devices(backend="cpu")[0]
    except RuntimeError:
        raise ValueError("--check compares with the CPU; add cpu to JAX_PLATFORMS") from None
    play = functools.partial(random_steps, env)
    found = named_leaves(jax.device_get(jax.jit(play)(params)))
    with jax.default_device(cpu):
        plain = jax.jit(play, compiler_options=AS_WRITTEN)(jax.device_put(params, cpu))
    return [name for name, right in named_leaves(plain).items() if not _same(found[name], right)]


def _same(found: np.ndarray, right: np.ndarray) -> bool:
    """Integers exactly. A device may round a quotient or a root differently."""
    if found.dtype.kind == "f":
        return np.allclose(found, right, rtol=1e-5, atol=1e-6)
    return np.array_equal(found, right)


def random_steps(env: Environment[StateT, ParamsT], params: ParamsT) -> TimeStep:
    def step(state: StateT, key: jax.Array) -> tuple[StateT, TimeStep]:
        keys, actions = jax.random.split(key, _LANES), draw_uniformly(key, _LANES, env.action_spec)
        return jax.vmap(env.step, (0, 0, 0, None))(keys, state, actions, params)

    state, _ = jax.vmap(env.reset, (0, None))(jax.random.split(jax.random.key(0), _LANES), params)
    return jax.lax.scan(step, state, jax.random.split(jax.random.key(1), _STEPS))[1]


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
