"""Film the pretrained policy on a Klein bottle, for the README: python docs/gallery/film.py"""

from pathlib import Path

import jax
import numpy as np

import topojax
from topojax.agents import load_policy
from topojax.evaluation.episodes import play
from topojax.evaluation.pictures import frames_of
from topojax.render.animation import save_gif, with_caption
from topojax.wrappers.bonus import grid_state

SEEDS, EPISODES = range(100, 132), 256  # seeds that are in no split


def main() -> None:
    env, params = topojax.make(topojax.build_bank("TopoJAX/TopKlein-50-v0", SEEDS))
    policy, key = load_policy("pretrained"), jax.random.key(0)
    played = play(policy, env, params, key, EPISODES, watch=lambda _, state, *__: grid_state(state))
    states, steps = played.watched, played.figures["length"]
    # It ends mirrored if it has crossed the flipped seam. Of those that won, show a middling one.
    lanes = np.flatnonzero(
        (played.figures["success"] > 0) & states.mirrored[steps, np.arange(EPISODES)]
    )
    lane = lanes[np.argsort(steps[lanes])[len(lanes) // 2]]
    caption = f"A Klein bottle: the goal in {steps[lane]} steps"
    frames = frames_of(env, jax.device_put(params), states, lane, steps[lane])
    save_gif(Path(__file__).with_name("klein.gif"), [with_caption(f, caption) for f in frames])


if __name__ == "__main__":
    main()
