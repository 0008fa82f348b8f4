"""Film the solver as it comes back mirrored: python docs/gallery/mirrored.py"""

import itertools
from pathlib import Path

import jax
import numpy as np

import topojax
from topojax.questions import MIRRORED_MARKER
from topojax.render.animation import save_gif, with_caption

TILE, PAUSE = 16, 4  # pixels, and frames


def main() -> None:
    env, params = topojax.make("TopoJAX/WhichSurface-v0", autoreset=False)
    solver = env.solver()
    reset, step, act = jax.jit(env.reset), jax.jit(env.step), jax.jit(solver.act)
    for key in map(jax.random.key, itertools.count()):
        played, memory = [reset(key, params)], solver.init()
        while not played[-1][1].done:
            memory, action = act(memory, played[-1][1].obs)
            played.append(step(key, played[-1][0], action, params))
        state = played[-1][0]
        met = [bool((ts.obs == MIRRORED_MARKER).any()) for _, ts in played]
        if state.level.base == "klein" and state.mirrored and any(met):
            break

    frames = []
    for (state, ts), mirrored in zip(played, met, strict=True):
        level = env.render_rgb(state, params, tile=TILE)
        view = env.render_view(ts.obs, tile=len(level) // len(ts.obs))
        view = np.pad(view, ((0, len(level) - len(view)), (TILE, 0), (0, 0)), constant_values=255)
        caption = "The marker is mirrored" if mirrored else "The level, and what the agent sees"
        if ts.done:
            caption = f"It answers {env.answers[ts.info['answer']]}"
        frame = with_caption(np.hstack([level, view]), caption)
        frames += [frame] * (PAUSE if mirrored or ts.done else 1)
    save_gif(Path(__file__).with_suffix(".gif"), frames, 300)


if __name__ == "__main__":
    main()
