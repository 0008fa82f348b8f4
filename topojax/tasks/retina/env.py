"""TopoJAX/Retina-v0: say whether each half of an 8-pixel retina shows a valid pattern."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np

from topojax import checks
from topojax.core import stream
from topojax.core.environment import NO_LIMIT
from topojax.core.specs import ArraySpec
from topojax.tasks.retina import patterns, viewer
from topojax.tasks.retina.types import RetinaParams, RetinaState
from topojax.tasks.task import Task, TaskOutcome

MODES = ("single_pattern", "batch", "full_evaluation")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Retina(Task[RetinaState, RetinaParams]):
    """Say whether each half of an 8-pixel retina shows a valid pattern.

    Make it with `topojax.make("TopoJAX/Retina-v0")`.

    Attributes:
        mode: "single_pattern", "batch" or "full_evaluation".
        reward_type: "paper" or "simple".
    """

    mode: str
    reward_type: str
    _params_class = RetinaParams

    @property
    def observation_spec(self) -> ArraySpec:
        """`(8,)` float32: the pixels, each 0 or 1."""
        return ArraySpec((8,), np.float32, 0.0, 1.0)

    @property
    def action_spec(self) -> ArraySpec:
        """`(2,)` float32, from 0 to 1: the answers for the left and for the right half."""
        return ArraySpec((2,), np.float32, 0.0, 1.0)

    def render_rgb(self, state: RetinaState, params: RetinaParams) -> np.ndarray:
        """Draw the pixels, over a bar that is green under a valid half, on the host.

        Args:
            state: the state of one lane.
            params: as `make` returned them.

        Returns:
            `(72, 320, 3)` uint8.
        """
        return viewer.draw(int(state.pattern))

    def _begin(
        self, noise: jax.Array, previous: RetinaState | None, params: RetinaParams
    ) -> RetinaState:
        return RetinaState(
            pattern=self._pattern_number(jnp.int32(0), noise),
            answered=jnp.int32(-1),
            pattern_error=jnp.float32(0),
            total_error=jnp.float32(0),
            patterns_evaluated=jnp.int32(0),
        )

    def _transition(
        self, state: RetinaState, action: jax.Array, noise: jax.Array, params: RetinaParams
    ) -> TaskOutcome[RetinaState]:
        error = patterns.answer_error(state.pattern, action)
        evaluated = state.patterns_evaluated + 1
        finished = evaluated >= params.total_patterns
        state = state.replace(
            pattern=jnp.where(finished, -1, self._pattern_number(evaluated, noise)),
            answered=state.pattern,
            pattern_error=error,
            total_error=state.total_error + error,
            patterns_evaluated=evaluated,
        )
        if self.reward_type == "simple":
            return TaskOutcome(state, -error, finished)
        fitness = patterns.paper_fitness(state.total_error)
        return TaskOutcome(state, jnp.where(finished, fitness, 0), finished)

    def _pattern_number(self, index: jax.Array, noise: jax.Array) -> jax.Array:
        if self.mode == "full_evaluation":
            return index
        return (stream.bits(noise, 0) >> 24).astype(jnp.int32)

    def _observe(self, state: RetinaState, params: RetinaParams) -> jax.Array:
        return patterns.pixels(state.pattern)

    def _describe(self, state: RetinaState, params: RetinaParams) -> dict[str, jax.Array]:
        left, right = patterns.labels(state.answered)
        return {
            "pattern": state.pattern,
            "total_patterns": params.total_patterns,
            "correct_left": left,
            "correct_right": right,
            "pattern_error": state.pattern_error,
            "total_error": state.total_error,
            "patterns_evaluated": state.patterns_evaluated,
        }


def make(
    *,
    mode: str = "single_pattern",
    batch_size: int = 100,
    reward_type: str = "paper",
    autoreset: bool = True,
) -> tuple[Retina, RetinaParams]:
    """What `topojax.make("TopoJAX/Retina-v0")` calls. See docs/tasks/retina.md."""
    env = Retina(
        mode=checks.choice("mode", mode, MODES),
        reward_type=checks.choice("reward_type", reward_type, patterns.REWARD_TYPES),
        autoreset=autoreset,
    )
    batch_size = checks.integer("batch_size", batch_size, 1, NO_LIMIT)
    total = {"single_pattern": 1, "batch": batch_size, "full_evaluation": patterns.NUM_PATTERNS}
    return env, RetinaParams(jnp.int32(total[env.mode]), jnp.int32(NO_LIMIT))
