"""How the heavy functions of one lane are compiled and batched."""

import contextlib
import functools
from collections.abc import Callable, Hashable
from typing import Concatenate, ParamSpec, TypeVar, cast

import jax

_Arrays = ParamSpec("_Arrays")
_Static = TypeVar("_Static", bound=Hashable)
_Result = TypeVar("_Result")


def lane_function(
    function: Callable[Concatenate[_Static, _Arrays], _Result],
) -> Callable[Concatenate[_Static, _Arrays], _Result]:
    """Compile a function of one lane, whose first argument is static and whose others are arrays.

    On a CPU, `vmap` then takes the lanes one after another, in a compiled loop. MJX runs several
    times faster that way, compiles sooner, and gives a lane the same result in any batch. On an
    accelerator the lanes run side by side as usual.

    The function is always traced under JAX's default rules for dtypes and ranks, which MJX needs,
    and with full-precision products, which a GPU does not give by default.
    """
    traced_once = jax.jit(function, static_argnums=0)

    def one_lane(static: _Static, *arrays: object) -> _Result:
        with (
            _in_32_bits(),
            jax.numpy_dtype_promotion("standard"),
            jax.numpy_rank_promotion("allow"),
            jax.default_matmul_precision("highest"),
        ):
            return traced_once(static, *arrays)

    @functools.wraps(function)
    def batchable(static: _Static, /, *arrays: object) -> _Result:
        call = functools.partial(one_lane, static)
        in_turn = jax.custom_batching.sequential_vmap(call)
        return jax.lax.platform_dependent(*arrays, cpu=in_turn, default=call)

    compiled = jax.jit(batchable, static_argnums=0)
    return cast(Callable[Concatenate[_Static, _Arrays], _Result], compiled)


def _in_32_bits() -> contextlib.AbstractContextManager[object]:
    if not jax.config.values["jax_enable_x64"]:
        return contextlib.nullcontext()
    if not hasattr(jax, "enable_x64"):
        raise RuntimeError(
            f"with jax_enable_x64, RobotCube needs JAX 0.8 or later, not {jax.__version__}; "
            "upgrade JAX, or turn that setting off"
        )
    return jax.enable_x64(False)
