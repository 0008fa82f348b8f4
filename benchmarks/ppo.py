"""PPO with its default settings, end to end against its networks alone, on one core.

The networks alone do the same acting forward passes and the same updates on a stored rollout. End
to end adds the environment, the drawing of actions and the time-outs' values.
XLand-MiniGrid's FourRooms runs in the same loop if it is installed; its network reads the tiles
of the view and not their colours, so that its input is of about the same width.
"""

import dataclasses
import importlib.util
import statistics
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from entrants import choices
from timing import Timer, add_turns, in_turns, on_one_core, parser_for, ratio, repeated, save

import topojax
from topojax import ArraySpec, TimeStep
from topojax.agents import PPO, PPOConfig, visible_codes
from topojax.agents.optimisation import Fit
from topojax.agents.ppo import TrainState, bootstrapped
from topojax.agents.update import Batch
from topojax.core.types import Key, PyTree
from topojax.io.printing import format_table

WORLD = "TopoJAX/Decoys4-50-v0"


@dataclasses.dataclass(frozen=True, eq=False)
class FourRooms(topojax.Environment):
    """XLand-MiniGrid's environment behind our interface. PPO adds the auto-reset."""

    inner: PyTree
    inner_params: PyTree
    observation_spec = ArraySpec((7, 7), np.dtype(np.uint8), 0, 15)

    @property
    def action_spec(self) -> ArraySpec:
        return choices(self.inner.num_actions(self.inner_params))

    def reset(self, key: Key, params: None) -> tuple[PyTree, TimeStep]:
        state = self.inner.reset(self.inner_params, key)
        return state, TimeStep.of(state.observation[..., 0])

    def step(
        self, key: Key, state: PyTree, action: jax.Array, params: None
    ) -> tuple[PyTree, TimeStep]:
        state = self.inner.step(self.inner_params, state, action)
        terminated, obs = state.last() & (state.discount == 0), state.observation[..., 0]
        truncated = state.last() & ~terminated
        return state, TimeStep(obs, jnp.float32(state.reward), terminated, truncated, obs, {})


def our_case(config: PPOConfig, bank: Path | None) -> tuple[PPO, PyTree]:
    env, params = topojax.make(topojax.load_bank(bank) if bank else WORLD)
    return PPO(env, config, visible_codes(env, params)), params


def four_rooms_case(config: PPOConfig) -> tuple[PPO, PyTree]:
    import xminigrid

    env = FourRooms(*xminigrid.make("MiniGrid-FourRooms"))
    keys = jax.random.split(jax.random.key(0), 1024)
    views = jax.jit(jax.vmap(lambda key: env.reset(key, None)[1].obs))(keys)
    return PPO(env, config, tuple(np.unique(views).tolist()[1:])), None


def timers(ppo: PPO, params: PyTree) -> dict[str, Timer]:
    """Of an iteration end to end, and of the networks alone."""
    key, iterate = jax.random.key(0), jax.jit(ppo.iterate)
    first = state = jax.jit(ppo.start)(key, params)

    @jax.jit
    def store(state: TrainState, params: PyTree) -> Batch:
        lanes, rollout = ppo.roll_out(key, state.weights, state.lanes, params)
        return bootstrapped(ppo.network, state.weights, rollout, lanes)

    @jax.jit
    def networks(state: TrainState, batch: Batch) -> PyTree:
        weights, optimiser_state, memory = state.weights, state.optimiser_state, state.lanes.memory
        acted = jax.lax.map(lambda obs: ppo.network.step(weights, memory, obs), batch.obs)
        return acted, ppo._update(None)(key, Fit(weights, optimiser_state), None, memory, batch)

    def end_to_end() -> None:
        nonlocal state
        state, _ = jax.block_until_ready(iterate(state, params))

    batch, steps = store(first, params), ppo.config.batch
    return {
        "end_to_end": repeated(end_to_end, steps),
        "networks": repeated(lambda: jax.block_until_ready(networks(first, batch)), steps),
    }


def measure(ppo: PPO, params: PyTree, rounds: int, seconds: float) -> dict[str, float]:
    rates = in_turns(timers(ppo, params), rounds, seconds)
    return {
        **{f"{name}_steps_per_second": statistics.median(each) for name, each in rates.items()},
        "ratio": ratio(rates["end_to_end"], rates["networks"]),
        "inputs": 49 * len(ppo.codes or ()),
    }


def main() -> None:
    parser = parser_for("ppo", __doc__)
    parser.add_argument("--lanes", type=int, default=PPOConfig().lanes)
    parser.add_argument("--bank", type=Path, help=f"a saved bank to use instead of {WORLD}")
    add_turns(parser, rounds=5, seconds=0.2)
    args = parser.parse_args()
    on_one_core()

    config = PPOConfig(steps=10**9, lanes=args.lanes)
    cases = {args.bank.name if args.bank else WORLD: our_case(config, args.bank)}
    if importlib.util.find_spec("xminigrid"):
        cases["XLand-MiniGrid FourRooms"] = four_rooms_case(config)
    rows = {name: measure(*case, args.rounds, args.seconds) for name, case in cases.items()}

    lines = (
        [
            name,
            *(f"{row[f'{part}_steps_per_second']:,.0f}" for part in ("end_to_end", "networks")),
            f"{row['ratio']:.0%}",
            str(row["inputs"]),
        ]
        for name, row in rows.items()
    )
    header = "steps a second", "end to end", "networks", "ratio", "inputs"
    print(format_table(header, lines, "<>>>>"))
    save(args, {"config": dataclasses.asdict(config), "results": rows})


if __name__ == "__main__":
    main()
