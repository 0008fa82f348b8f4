"""The two questions, on one core. Each part is run by itself, and keeps the others' results.

`solvers` plays the scripted solvers. `first-view` trains a classifier of the answer on first views,
and as a control on views from anywhere in the same levels. `speed` sets random actions beside those
in plain levels of the same size. `ppo` trains a GRU by the clock; give each process its own --core.
"""

import argparse
import dataclasses
import statistics
import sys
import time

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from timing import add_turns, in_turns, on_one_core, parser_for, ratio, save_part, settled

import topojax
from topojax import levels
from topojax.agents import PPO, Policy, PPOConfig, evaluate
from topojax.agents.ppo import TrainState
from topojax.core.types import Info, Key, PyTree
from topojax.io.printing import format_table
from topojax.questions import FIRST_ANSWER, MIRRORED_MARKER, PUT_MARKER, Question
from topojax.throughput.workload import Workload, stepper_for

BASES = {"WhichSurface": "all", "HowManyHoles": "square"}  # of the plain levels to compare with
PLAIN = "chambers", "scatter"
PPO_CONFIG = PPOConfig(
    steps=2**40,  # the learning rate falls by the clock instead
    network="gru",
    learning_rate=3e-3,
    discount=0.995,
    gae_lambda=0.9,
    entropy_weight=0.01,
)
# Of each answer's first logit. A uniform policy answers before it has seen anything to learn from.
ANSWER_BIAS = -4.0
HELDOUT_SEED = 2**31 - 1
Results = dict[str, object]


def made(name: str) -> tuple[Question, topojax.Params]:
    return topojax.make(f"TopoJAX/{name}-v0")


def solved(env: Question, params: topojax.Params, count: int) -> Info:
    """The last `info` of the solver's episode in each of `count` levels."""
    env, solver = env.with_options(autoreset=False), env.solver()

    def episode(key: Key) -> Info:
        def step(carry: PyTree) -> PyTree:
            state, ts, memory = carry
            memory, action = solver.act(memory, ts.obs)
            return *env.step(key, state, action, params), memory

        begun = *env.reset(key, params), solver.init()
        return jax.lax.while_loop(lambda carry: ~carry[1].done, step, begun)[1].info

    return jax.device_get(jax.lax.map(episode, jax.random.split(jax.random.key(0), count)))


def solver_results(name: str, args: argparse.Namespace) -> Results:
    env, params = made(name)
    info = solved(env, params, args.levels)
    return {
        "right": float(info["goal_reached"].mean()),
        "median_steps": float(np.median(info["steps"])),
        "most_steps": int(info["steps"].max()),
        "horizon": env.step_limit(params),
    }


def first_views(
    env: Question, params: topojax.Params, count: int, anywhere: bool = False
) -> tuple[jax.Array, jax.Array]:
    """Views and their answers. To begin `anywhere` is to be in sight of edges and obstacles."""
    played = env, params
    if anywhere:
        played = topojax.make(env.sampler, view_radius=env.view_radius, start="random", goal=False)

    def first(key: Key) -> tuple[jax.Array, jax.Array]:
        state, ts = played[0].reset(key, played[1])
        return ts.obs, env.truth(state)

    return jax.lax.map(first, jax.random.split(jax.random.key(1), count))


def classified(views: jax.Array, answers: jax.Array, choices: int, updates: int) -> float:
    """The accuracy on a fifth of the views, of a network that was trained on the rest."""
    network, optimiser = nn.Sequential([nn.Dense(64), nn.relu, nn.Dense(choices)]), optax.adam(3e-3)
    held = len(views) // 5

    def inputs(views: jax.Array) -> jax.Array:
        return jax.nn.one_hot(views, MIRRORED_MARKER + 1).reshape(len(views), -1)

    def loss(weights: PyTree, batch: jax.Array) -> jax.Array:
        logits = network.apply(weights, inputs(views[batch]))
        return optax.softmax_cross_entropy_with_integer_labels(logits, answers[batch]).mean()

    def update(fit: PyTree, batch: jax.Array) -> tuple[PyTree, None]:
        changes, moments = optimiser.update(jax.grad(loss)(fit[0], batch), fit[1])
        return (optax.apply_updates(fit[0], changes), moments), None

    @jax.jit
    def accuracy(batches: jax.Array) -> jax.Array:
        weights = network.init(jax.random.key(2), inputs(views[:1]))
        (weights, _), _ = jax.lax.scan(update, (weights, optimiser.init(weights)), batches)
        return jnp.mean(network.apply(weights, inputs(views[:held])).argmax(1) == answers[:held])

    return float(accuracy(np.random.default_rng(0).integers(held, len(views), (updates, 256))))


def first_view_results(name: str, args: argparse.Namespace) -> Results:
    env, params = made(name)
    first, control = (
        classified(*first_views(env, params, args.views, anywhere), len(env.answers), args.updates)
        for anywhere in (False, True)
    )
    return {"chance": 1 / len(env.answers), "first_view": first, "view_from_anywhere": control}


def speed_results(name: str, args: argparse.Namespace) -> Results:
    env, params = made(name)
    uniform = stepper_for(env, params)
    walking = uniform._replace(actions=topojax.ArraySpec((), np.int32, 0, PUT_MARKER))
    ours = {"all actions": uniform, "walking": walking}
    plain = {
        family: stepper_for(*topojax.make(levels.sampler(family, size=env.size, base=BASES[name])))
        for family in PLAIN
    }
    timers = {
        work: settled(Workload(stepper, args.lanes), args.settle).rate
        for work, stepper in (ours | plain).items()
    }
    rates = in_turns(timers, args.rounds, args.seconds)
    return {
        **{f"steps a second, {work}": statistics.median(each) for work, each in rates.items()},
        **{f"{a} / {b} levels": ratio(rates[a], rates[b]) for a in ours for b in plain},
    }


def ppo_results(name: str, args: argparse.Namespace) -> Results:
    env, params = made(name)
    ppo, seconds = PPO(env, PPO_CONFIG), 60 * args.minutes

    @jax.jit
    def iterate(state: TrainState, params: topojax.Params, rate: float) -> PyTree:
        return PPO(env, dataclasses.replace(PPO_CONFIG, learning_rate=rate)).iterate(state, params)

    state = jax.jit(ppo.start)(jax.random.key(args.seed), params)
    head = state.weights["params"]["head"]  # a logit for each action, and then the value
    head["bias"] = head["bias"].at[FIRST_ANSWER : env.num_actions].set(ANSWER_BIAS)
    jax.block_until_ready(iterate(state, params, 0.0))  # compiling is not counted
    began, steps, curve = time.perf_counter(), 0, list[dict[str, float]]()
    while (spent := (time.perf_counter() - began) / seconds) < 1:
        state, metrics = iterate(state, params, PPO_CONFIG.learning_rate * (1 - spent))
        steps, episodes = steps + PPO_CONFIG.batch, float(metrics["episodes"])
        if episodes and spent >= len(curve) / 20:
            means = {each: float(metrics[each]) / episodes for each in ("success", "length")}
            curve.append({"steps": steps, **means})
            print(name, curve[-1], file=sys.stderr, flush=True)
    policy = Policy(ppo.network, state.weights)
    score = evaluate(policy, env, params, jax.random.key(HELDOUT_SEED), args.levels)
    return {
        "chance": 1 / len(env.answers),
        "right": score["success"],
        "mean_steps": score["length"],
        "steps_trained": steps,
        "config": dataclasses.asdict(PPO_CONFIG) | {"answer_bias": ANSWER_BIAS},
        "curve": curve,
    }


PARTS = {
    "solvers": solver_results,
    "first-view": first_view_results,
    "speed": speed_results,
    "ppo": ppo_results,
}


def main() -> None:
    parser = parser_for("questions", __doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--question", choices=BASES, help="by default, one after the other")
    parser.add_argument("--core", type=int, help="by default, the last")
    parser.add_argument("--levels", type=int, default=10_000, help="to score a solver or policy in")
    parser.add_argument("--views", type=int, default=200_000, help="of which a fifth are held out")
    parser.add_argument("--updates", type=int, default=4000, help="of the classifier")
    parser.add_argument("--lanes", type=int, default=4096, help="that are timed")
    parser.add_argument("--settle", type=int, default=1024, help="steps of a lane before timing")
    add_turns(parser, rounds=5, seconds=1.0)
    parser.add_argument("--minutes", type=float, default=10, help="of PPO")
    parser.add_argument("--seed", type=int, default=0, help="of PPO")
    args = parser.parse_args()
    on_one_core(args.core)

    for name in [args.question] if args.question else BASES:
        results = PARTS[args.part](name, args)
        title = f"{args.part}, {name}" + f", seed {args.seed}" * (args.part == "ppo")
        save_part(args, title, results)
        figures = {what: n for what, n in results.items() if isinstance(n, int | float)}
        rows = ([what, f"{n:,.4f}" if n < 10 else f"{n:,.0f}"] for what, n in figures.items())
        print(format_table([title, ""], rows, "<>"), end="\n\n")


if __name__ == "__main__":
    main()
