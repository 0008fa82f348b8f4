"""How often the host of an accelerator would wait in a step, counted on the CPU.

It waits each time that a loop of data-dependent length asks whether to go on. This runs the code
that an accelerator would, with a counter in each such loop.
"""

import statistics
from collections.abc import Callable
from unittest import mock

import jax
from kernels import chambers
from timing import parser_for, save

from topojax.core.environment import Environment
from topojax.core.types import TreeT
from topojax.throughput.modes import MODES


def questions(env: Environment, params: object, lanes: int, steps: int) -> list[int]:
    """Those of each step, under random actions."""
    counts, while_loop = [0], jax.lax.while_loop

    def ask() -> None:
        counts[-1] += 1

    def counted(goes_on: Callable, advance: Callable[[TreeT], TreeT], value: TreeT) -> TreeT:
        def turn(value: TreeT) -> TreeT:
            jax.debug.callback(ask)
            return advance(value)

        jax.debug.callback(ask)  # the last, which is answered no
        return while_loop(goes_on, turn, value)

    keys = jax.random.split(jax.random.key(0), lanes)
    state, _ = jax.jit(jax.vmap(env.reset, (0, None)))(keys, params)
    step = jax.jit(jax.vmap(env.step, (0, 0, 0, None)), donate_argnums=1)
    jax.clear_caches()
    with (
        mock.patch("jax.lax.while_loop", counted),
        mock.patch("jax.lax.platform_dependent", lambda *given, cpu, default: default(*given)),
    ):
        for actions in jax.random.randint(jax.random.key(1), (steps, lanes), 0, env.num_actions):
            state, _ = jax.block_until_ready(step(keys, state, actions, params))
            jax.effects_barrier()
            counts.append(0)
    return counts[:-1]


def main() -> None:
    parser = parser_for("waits", __doc__)
    parser.add_argument("--lanes", type=int, default=65536)
    parser.add_argument("--steps", type=int, default=300)
    args = parser.parse_args()

    results = {}
    modes = {name: MODES[name] for name in ("plain", "LoopBonus")} | {"chambers": chambers}
    for mode, make in modes.items():
        counts = questions(*make(), args.lanes, args.steps)
        results[mode] = {"mean": statistics.fmean(counts), "most": max(counts)}
        print("{:10} {mean:.2f} a step, and at most {most}".format(mode, **results[mode]))
    save(args, {"results": results})


if __name__ == "__main__":
    main()
