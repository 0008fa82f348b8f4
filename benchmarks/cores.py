"""All the cores against one: the loop of `topojax bench`, and the call `topojax.spread`.

Each entrant is a process of its own, and they take turns. "Apart" is the most that the machine
allows: a process of one core on each core, all at once.
"""

import functools
import multiprocessing
import os
import statistics
from collections.abc import Callable
from multiprocessing.connection import Connection

from timing import Timer, add_turns, in_turns, parser_for, ratio, repeated, save, settled

STEPS = 256  # of a rollout


def made(worlds: str) -> tuple[object, object]:
    import topojax

    if worlds == "levels":
        return topojax.make(topojax.levels.sampler("chambers", size=25))
    return topojax.make(topojax.build_bank("TopoJAX/Decoys4-50-v0", range(64), placement_jitter=3))


def bench(worlds: str, lanes: int) -> Timer:
    import jax

    from topojax.runs.devices import use_all_cores
    from topojax.throughput.workload import Workload, stepper_for

    use_all_cores()
    return settled(Workload(stepper_for(*made(worlds)), lanes, jax.device_count()), 1024).rate


def rollouts(worlds: str, lanes: int, late: bool = False) -> Timer:
    """Those of the docs, which return every observation. `late`, JAX has already started."""
    import jax

    import topojax

    def rollout(key: jax.Array, params: object) -> object:
        def step(state: object, action: jax.Array) -> tuple[object, object]:
            state, ts = env.step(key, state, action, params)
            return state, (ts.obs, ts.reward, ts.done)

        actions = jax.random.randint(key, (STEPS,), 0, env.num_actions)
        return jax.lax.scan(step, env.reset(key, params)[0], actions)[1]

    if late:
        jax.devices()
    run = topojax.spread(rollout, in_axes=(0, None), out_axes=1)
    env, params = made(worlds)
    keys = jax.random.split(jax.random.key(0), lanes)
    return repeated(lambda: jax.block_until_ready(run(keys, params)), lanes * STEPS)


def serve(work: Callable[[], Timer], cores: set[int], pipe: Connection) -> None:
    os.sched_setaffinity(0, cores)
    timer = work()
    timer(0)
    pipe.send(None)
    while True:
        pipe.send(timer(pipe.recv()))


def started(work: Callable[[], Timer], cores: set[int]) -> Connection:
    context = multiprocessing.get_context("spawn")
    pipe, far_end = context.Pipe()
    context.Process(target=serve, args=(work, cores, far_end), daemon=True).start()
    far_end.close()
    return pipe


def together(pipes: list[Connection], seconds: float) -> float:
    for pipe in pipes:
        pipe.send(seconds)
    return sum(pipe.recv() for pipe in pipes)


def compare(
    works: dict[str, Callable[[], Timer]], rounds: int, seconds: float
) -> dict[str, dict[str, float]]:
    """Each of `works` on all the cores, against the first of them on one."""
    cores, first = os.sched_getaffinity(0), next(iter(works.values()))
    apart = [started(first, {core}) for core in cores]
    entrants = {name: [started(work, cores)] for name, work in works.items()} | {"apart": apart}
    for pipes in entrants.values():
        for pipe in pipes:
            pipe.recv()
    entrants["one core"] = apart[-1:]
    timers = {name: functools.partial(together, pipes) for name, pipes in entrants.items()}
    rates = in_turns(timers, rounds, seconds)
    for process in multiprocessing.active_children():
        process.kill()
    return {
        name: {"steps_per_second": statistics.median(own), "ratio": ratio(own, rates["one core"])}
        for name, own in rates.items()
    }


def main() -> None:
    parser = parser_for("cores", __doc__)
    parser.add_argument("--lanes", type=int, default=4096)
    parser.add_argument("--worlds", nargs="+", default=["bank", "levels"])
    add_turns(parser, rounds=11, seconds=0.4)
    args = parser.parse_args()

    results = {}
    for worlds in args.worlds:
        timed, called = (functools.partial(work, worlds, args.lanes) for work in (bench, rollouts))
        late = functools.partial(called, late=True)
        for works in {"bench": timed}, {"spread": called, "spread, in threads": late}:
            title = f"{next(iter(works))}, {worlds}"
            results[title] = compare(works, args.rounds, args.seconds)
            for name, row in results[title].items():
                line = "{:16}{:20}{steps_per_second:14,.0f}{ratio:7.2f}×"
                print(line.format(title, name, **row), flush=True)
    save(args, {"results": results})


if __name__ == "__main__":
    main()
