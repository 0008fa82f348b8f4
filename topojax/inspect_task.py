"""`topojax/play`, a task of Inspect, which runs any model that Inspect supports.

Inspect imports this module whenever it starts, so JAX is imported only when the task is used.
"""

from __future__ import annotations

import base64
import io
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageUser, Content, ContentImage, ContentText, get_model
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr
from inspect_ai.solver import Generate, Solver, TaskState, solver
from PIL import Image

from topojax import checks

if TYPE_CHECKING:
    from topojax_gym_bridge.text import TextEnv

_BLANK = {"success": 0, "return": 0.0, "steps": 0, "no_action": 0}


@task
def play(
    id: str = "TopoJAX/WhichSurface-v0",
    episodes: int = 20,
    seed: int = 0,
    history: int | None = None,
    **options: object,
) -> Task:
    """Make a task in which each sample is one episode of `make_text`.

    Args:
        id: a gridworld's id, a map file, or a question's id.
        episodes: how many. Episode k is reset with `seed + k`, and a gridworld's id gives it the
            world of that seed.
        seed: of the first episode.
        history: how many of its latest turns the model is shown, beside the first prompt. All of
            them if left out.
        **options: those of `make_text`. With `image=True` each prompt has the picture too.

    Returns:
        The task. It scores `success`, `return`, `steps`, and the replies with `no_action`.
    """
    first, count = checks.integer("seed", seed), checks.integer("episodes", episodes, 1, 10**6)
    history = history if history is None else checks.integer("history", history, 1)
    env = _made(id, first, options)  # so that a bad option is refused before any model is asked
    # Inspect reuses the logs of a task of the same version, and a map's file may have been edited.
    version = world.digest() if (world := getattr(env.unwrapped, "world", None)) else 0
    seeds = range(first, first + count)
    samples = [Sample(id=f"seed-{k}", input=id, metadata={"seed": k}) for k in seeds]
    return Task(samples, solver=episode(id, history, options), scorer=outcome(), version=version)


@solver
def episode(id: str, history: int | None, options: Mapping[str, object]) -> Solver:
    """Talk to the model until its episode ends. The totals are kept in the sample's store."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        env, totals = _made(id, state.metadata["seed"], options), dict(_BLANK)
        state.messages = [_message(*env.reset(seed=state.metadata["seed"]))]
        while True:
            first, *later = state.messages
            state.output = await get_model().generate([first, *later[-2 * (history or 0) :]])
            if state.output.stop_reason == "model_length":
                raise ValueError("the conversation has outgrown the model's context; set history")
            prompt, reward, terminated, truncated, info = env.step(state.output.completion)
            totals["success"] |= info["success"]
            totals["return"] += reward
            totals["steps"] += 1
            totals["no_action"] += info["action"] is None
            state.store.set("totals", dict(totals))
            state.store.set("action", info["action"])
            state.messages.extend([state.output.message, _message(prompt, info)])
            if terminated or truncated:
                return state

    return solve


@scorer(metrics={name: [mean(), stderr()] for name in _BLANK})
def outcome() -> Scorer:
    """The episode's totals, also where one of Inspect's limits has cut it short."""

    async def score(state: TaskState, target: Target) -> Score:
        return Score(
            value=state.store.get("totals", dict(_BLANK)), answer=state.store.get("action")
        )

    return score


def _made(id: str, seed: int, options: Mapping[str, object]) -> TextEnv:
    from topojax.registry import registration
    from topojax_gym_bridge.text import make_text

    given = dict(options) if registration(id) else {"seed": seed, **options}
    return make_text(id, image=checks.flag("image", given.pop("image", False)), **given)


def _message(prompt: str, info: Mapping[str, object]) -> ChatMessageUser:
    if "image" not in info:
        return ChatMessageUser(content=prompt)
    content: list[Content] = [
        ContentText(text=prompt),
        ContentImage(image=_data_url(info["image"])),
    ]
    return ChatMessageUser(content=content)


def _data_url(picture: object) -> str:
    Image.fromarray(np.asarray(picture)).save(stream := io.BytesIO(), "PNG")
    return f"data:image/png;base64,{base64.b64encode(stream.getvalue()).decode()}"
