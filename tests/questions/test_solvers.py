"""The scripted solvers, which read only observations."""

import jax
import pytest

import topojax
from tests.questions.asked import HOLES, SURFACE

EXTREMES = [
    *((SURFACE, {"size": s, "view_radius": r}) for s, r in ((5, 1), (7, 3), (25, 1), (25, 5))),
    *(
        (HOLES, {"size": s, "view_radius": r, "max_holes": most})
        for s, r, most in ((9, 1, 3), (13, 3, 5), (25, 1, 35), (25, 3, 32), (17, 6, 7))
    ),
]


@pytest.fixture(autouse=True)
def optimised():
    """These programs run for long enough to repay a full compilation."""
    usual = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", False)
    yield
    jax.config.update("jax_disable_most_optimizations", usual)


@pytest.mark.parametrize(
    ("env_id", "options", "count"),
    [
        *((env_id, {}, 300) for env_id in (SURFACE, HOLES)),
        *(pytest.param(env_id, {}, 10_000, marks=pytest.mark.slow) for env_id in (SURFACE, HOLES)),
        *(pytest.param(*case, 300, marks=pytest.mark.slow) for case in EXTREMES),
    ],
)
def test_a_solver_is_always_right_in_the_least_steps_that_make_accepts(
    env_id, options, count, benchmark_script
):
    env, _ = topojax.make(env_id, **options)
    env, params = topojax.make(env_id, max_steps=env.min_steps, **options)
    assert env.solver() == env.solver() and hash(env.solver()) == hash(env.solver())
    info = benchmark_script.solved(env, params, count)
    assert (info["answer"] == info["truth"]).all()
    assert set(info["truth"]) == set(range(len(env.answers)))
