"""The timed loop. Our environments, the peers and the floor all run in this same one."""

import functools
import math
import time
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from topojax.core import stream
from topojax.core.arrays import tree_bytes
from topojax.core.environment import Environment
from topojax.core.specs import ArraySpec
from topojax.core.types import ParamsT, PyTree, StateT
from topojax.core.wrapper import with_autoreset
from topojax.runs.device_memory import require_device_memory, working_bytes
from topojax.runs.devices import (
    AXIS,
    lane_mesh,
    on_cpu,
    over_mesh,
)

_ROLLOUT_BYTES = 2**26
_STEPS_PER_CALL = 2**17
_FIX = "use fewer lanes"
_Carry = tuple[jax.Array, object, object]  # each lane's random stream, its state, and the rollout


class Stepper(NamedTuple):
    """One lane of anything that can be timed."""

    reset: Callable[..., object]  # (key, params) -> state
    step: Callable[..., tuple[object, object]]  # (key, state, action, params) -> state, output
    params: object
    actions: ArraySpec
    steps_per_call: int = _STEPS_PER_CALL  # over all lanes: enough to hide the cost of a call

    def length(self, lanes: int) -> int:
        """The steps of each lane in a call. An accelerator takes many lanes as quickly as a few."""
        least = self.steps_per_call >> (13 if on_cpu() else 8)
        return max(2, least, min(self.steps_per_call // lanes, 4096))


def stepper_for(env: Environment[StateT, ParamsT], params: ParamsT) -> Stepper:
    """Writes out the observation, the reward, `done`, and whatever is tracked."""
    env = with_autoreset(env, "the benchmark")

    def step(
        key: jax.Array, state: StateT, action: jax.Array, params: ParamsT
    ) -> tuple[StateT, object]:
        state, ts = env.step(key, state, action, params)
        tracked = [ts.info[name] for name in ("coverage", "visited_betti") if name in ts.info]
        return state, (ts.obs, ts.reward, ts.done, tracked)

    def reset(key: jax.Array, params: ParamsT) -> StateT:
        return env.reset(key, params)[0]

    steps = getattr(env, "steps_per_call", _STEPS_PER_CALL)  # a slow one asks for fewer
    return Stepper(reset, step, params, env.action_spec, steps)


def planned(stepper: Stepper, lanes: int, devices: int) -> tuple[object, object, int]:
    """The shapes of a lane's state and output, and a `Workload`'s slots, unless it cannot fit."""
    key, action = jax.random.key(0), _random_action(jnp.uint32(0), stepper.actions)
    state = jax.eval_shape(stepper.reset, key, stepper.params)
    state, written = jax.eval_shape(stepper.step, key, state, action, stepper.params)
    share = lanes // devices
    slots = max(2, min(stepper.length(share), _ROLLOUT_BYTES // (share * tree_bytes(written))))
    needed = share * (3 * tree_bytes(state) + 2 * slots * tree_bytes(written))
    require_device_memory(f"{lanes:,} lanes", needed, devices, _FIX)
    return state, written, slots


class Workload:
    """A compiled rollout of `lanes` lanes, shared by `devices`, that can be run again and again.

    The steps take turns in the slots of a buffer that the call returns, so no observation can be
    optimised away. The buffer is reused, so the system's page faults are not what is measured.
    """

    def __init__(self, stepper: Stepper, lanes: int, devices: int = 1) -> None:
        state, written, slots = planned(stepper, lanes, devices)
        self.lanes, self.devices, share = lanes, devices, lanes // devices
        self.length = stepper.length(share)
        self.state_bytes = lanes * tree_bytes(state)
        self.rollout_bytes = slots * lanes * tree_bytes(written)

        def begin(keys: jax.Array, params: object) -> _Carry:
            states = jax.vmap(stepper.reset, (0, None))(keys, params)
            return (
                jax.vmap(stream.seed_stream)(keys)[0],
                jax.tree.map(lambda a, like: a.astype(like.dtype), states, state),
                jax.tree.map(lambda a: jnp.zeros((slots, share, *a.shape), a.dtype), written),
            )

        mesh, by_lane, whole = lane_mesh(devices), PartitionSpec(AXIS), PartitionSpec()
        carried = by_lane, by_lane, PartitionSpec(None, AXIS)
        self.params = jax.device_put(stepper.params, NamedSharding(mesh, whole))
        keys = jax.random.split(jax.random.key(0), lanes)
        self._carry = jax.jit(over_mesh(begin, mesh, (by_lane, whole), carried))(keys, self.params)
        began = time.perf_counter()
        loop = over_mesh(
            functools.partial(_roll_out, stepper, self.length), mesh, (carried, whole), carried
        )
        self.compiled = jax.jit(loop, donate_argnums=0).lower(self._carry, self.params).compile()
        self.compile_seconds = time.perf_counter() - began
        require_device_memory(f"{lanes:,} lanes", working_bytes(self.compiled), devices, _FIX)

    @property
    def rollout(self) -> PyTree:
        """What the latest call wrote out: (slots, lanes, ...) arrays."""
        return self._carry[2]

    def rate(self, seconds: float) -> float:
        """Steps a second, over at least one call and about `seconds`."""
        calls, queued, began = 0, 1, time.perf_counter()
        while True:
            # Calls are queued, so that a device need wait neither for Python nor for the others.
            for _ in range(queued):
                self._carry = self.compiled(self._carry, self.params)
            jax.block_until_ready(self._carry)
            calls, spent = calls + queued, time.perf_counter() - began
            if spent >= seconds:
                return calls * self.length * self.lanes / spent
            queued = math.ceil(calls * (seconds - spent) / spent)


def _roll_out(stepper: Stepper, length: int, carry: _Carry, params: object) -> _Carry:
    def lane(source: jax.Array, state: object) -> tuple[object, object]:
        key = stream.as_key(stream.bits(source, 1), stream.bits(source, 2))
        return stepper.step(key, state, _random_action(source, stepper.actions), params)

    def body(step: jax.Array, carry: _Carry) -> _Carry:
        sources, states, rollout = carry
        slots = len(jax.tree.leaves(rollout)[0])
        slot = step if slots == length else jax.lax.rem(step, slots)
        states, written = jax.vmap(lane)(sources, states)
        put = functools.partial(
            jax.lax.dynamic_update_index_in_dim, index=slot, axis=0, allow_negative_indices=False
        )
        return sources + stream.GOLDEN_STRIDE, states, jax.tree.map(put, rollout, written)

    return jax.lax.fori_loop(0, length, body, carry)


def _random_action(source: jax.Array, spec: ArraySpec) -> jax.Array:
    low, high = spec.bounds
    if spec.choices:
        return stream.below(stream.bits(source, 0), spec.choices).astype(spec.dtype)
    draws = jnp.stack([stream.bits(source, 3 + k) for k in range(math.prod(spec.shape))])
    if spec.dtype.kind in "iu":
        return low + stream.below(draws.reshape(spec.shape), high - low + 1).astype(spec.dtype)
    low, high = np.maximum(low, -1e6), np.minimum(high, 1e6)
    return low + (high - low) * stream.unit(draws).reshape(spec.shape)
