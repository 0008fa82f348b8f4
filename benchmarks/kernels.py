"""Every mode compiled for an H100, on a machine with no GPU: its kernels, waits and memory.

These are counts, not speeds. Run this with Python 3.12 or later, on Linux; it first makes a virtual
environment of its own. Lanes step in a `scan`, which writes out each observation, reward and done
flag, and whatever is tracked. A loop that waits is counted once: `waits.py` counts its turns.
"""

import functools
import time
from collections.abc import Callable
from pathlib import Path

import entrants
import jax
from installing import ROOT, has_versions, rerun_in
from jax.experimental import topologies
from launches import launches
from timing import parser_for, save

import topojax
from topojax.agents import PPO, PPOConfig, visible_codes
from topojax.core.environment import Environment
from topojax.io.printing import format_table
from topojax.io.progress import track
from topojax.throughput.modes import CASES, sample_world
from topojax.throughput.workload import Stepper, stepper_for

PACKAGES = {
    **dict.fromkeys(("jax", "jaxlib", "jax-cuda13-plugin"), "0.11.2"),
    "xminigrid": "0.9.3",
    "navix": "4.0.0",
}
STEPS, LANES, PPO_LANES = 32, 65536, 4096
Program = tuple[Callable[..., object], tuple[object, ...]]  # its first argument is donated


@functools.cache
def card() -> jax.Device:
    jax.devices()  # loads the plug-in
    figures = Path(__file__).with_name("h100.txtpb").read_text()
    topology = topologies.get_topology_desc(
        platform="cuda", target_config=figures, topology="1x1x1"
    )
    return topology.devices[0]


def compiled(program: Program) -> jax.stages.Compiled:
    function, arguments = program
    sharding = jax.sharding.SingleDeviceSharding(card())
    shapes = jax.tree.map(
        lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=sharding),
        jax.eval_shape(lambda same: same, arguments),
    )
    traced = jax.jit(function, donate_argnums=0).trace(*shapes)
    return traced.lower(lowering_platforms=("cuda",)).compile({"xla_gpu_autotune_level": 0})


def rollout(stepper: Stepper, lanes: int) -> Program:
    def scan(states: object, keys: jax.Array, actions: jax.Array, params: object) -> object:
        def step(states: object, given: tuple[jax.Array, jax.Array]) -> tuple[object, object]:
            return jax.vmap(stepper.step, (0, 0, 0, None))(given[0], states, given[1], params)

        return jax.lax.scan(step, states, (keys, actions))

    def begin(params: object) -> tuple[object, ...]:
        keys, spec = jax.random.split(jax.random.key(0), (STEPS, lanes)), stepper.actions
        states = jax.vmap(stepper.reset, (0, None))(keys[0], params)
        return states, keys, jax.numpy.zeros((STEPS, lanes, *spec.shape), spec.dtype), params

    return scan, jax.eval_shape(begin, stepper.params)


def stepping(make: Callable[[], Stepper], lanes: int) -> dict[str, float]:
    """The counts of one step: those of the body of a rollout's loop."""
    stepper, began = make(), time.perf_counter()
    program = compiled(rollout(stepper, lanes))
    counts = launches(program.as_text(), body_only=True)
    return {"lanes": lanes, **counts._asdict(), **costs(program, began)}


def learning() -> dict[str, float]:
    env, params = two_worlds()
    ppo, began = (
        PPO(env, PPOConfig(lanes=PPO_LANES), visible_codes(env, params)),
        time.perf_counter(),
    )
    program = compiled(
        (ppo.iterate, (jax.eval_shape(ppo.start, jax.random.key(0), params), params))
    )
    return {"lanes": PPO_LANES, **launches(program.as_text())._asdict(), **costs(program, began)}


def costs(program: jax.stages.Compiled, began: float) -> dict[str, float]:
    memory = program.memory_analysis()
    return {
        "state_bytes": memory.alias_size_in_bytes,
        "scratch_bytes": memory.temp_size_in_bytes,
        "compile_seconds": round(time.perf_counter() - began, 1),
    }


def two_worlds() -> tuple[Environment, object]:
    return topojax.make(sample_world("plain", "seams"))


def chambers() -> tuple[Environment, object]:
    return topojax.make(topojax.levels.sampler("chambers", size=25))


def works() -> dict[str, Callable[[], dict[str, float]]]:
    def ours(make: Callable[[], tuple[Environment, object]], lanes: int = LANES) -> Callable:
        return functools.partial(stepping, lambda: stepper_for(*make()), lanes)

    return {
        "XLand-MiniGrid Empty-16x16": functools.partial(stepping, entrants.xland_empty, LANES),
        "Navix Empty-16x16": functools.partial(stepping, entrants.navix_empty, LANES),
        "plain, in a bank of two": ours(two_worlds),
        "25×25 chambers levels": ours(chambers),
        f"one PPO iteration of {PPOConfig.rollout} steps": learning,
        **{name: ours(case.make, case.lanes[1]) for name, case in CASES.items()},
    }


def main() -> None:
    parser = parser_for("kernels", __doc__)
    parser.add_argument("--only", nargs="+", default=[""], help="names that contain one of these")
    args = parser.parse_args()
    jax.config.update("jax_platforms", "cpu")
    if not has_versions(PACKAGES):
        pins = [f"{name}=={version}" for name, version in PACKAGES.items()]
        rerun_in(".venv-kernels", ["-e", f"{ROOT}[robot]", "nvidia-cuda-nvcc", *pins])

    chosen = {name: work for name, work in works().items() if any(p in name for p in args.only)}
    results = {name: chosen[name]() for name in track(chosen, len(chosen), "Compiling")}
    counts = "lanes", "kernels", "copies", "waits", "depth"
    lines = (
        [name, *(f"{row[count]:,}" for count in counts)]
        + [f"{row[part] / 2**20:,.1f}" for part in ("state_bytes", "scratch_bytes")]
        for name, row in results.items()
    )
    print(format_table(["work", *counts, "state MiB", "scratch MiB"], lines, "<>>>>>>>"))
    save(args, {"compiled_for": card().device_kind, "packages": PACKAGES, "results": results})


if __name__ == "__main__":
    main()
