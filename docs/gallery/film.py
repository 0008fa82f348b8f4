"""Film the pretrained policy on a Klein bottle, for the README: python docs/gallery/film.py"""

from pathlib import Path

import jax
import numpy as np

import topojax
from topojax.agents import load_policy
from topojax.evaluation.agents import PolicyAgent
from topojax.evaluation.episodes import Resets, play, schedule_for
from topojax.evaluation.pictures import frames_of
from topojax.evaluation.recording import Capture
from topojax.render.animation import save_gif, with_caption

SEEDS, EPISODES = range(100, 132), 256  # seeds that are in no split


def main() -> None:
    env, params = topojax.make(topojax.build_bank("TopoJAX/TopKlein-50-v0", SEEDS))
    agent, resets = PolicyAgent(load_policy("pretrained")), Resets(jax.random.key(0))
    schedule = schedule_for(agent, env, params, EPISODES)
    ((_, played),) = play(agent, schedule, params, resets, Capture(np.arange(EPISODES)))
    states, steps = played.states, played.metrics["length"]
    # It ends mirrored if it has crossed the flipped seam. Of those that won, show a middling one.
    lanes = np.flatnonzero(
        (played.metrics["success"] > 0) & states.mirrored[steps, np.arange(EPISODES)]
    )
    lane = lanes[np.argsort(steps[lanes])[len(lanes) // 2]]
    caption = f"A Klein bottle: the goal in {steps[lane]} steps"
    frames = frames_of(env, jax.device_put(params), played, lane)
    save_gif(Path(__file__).with_name("klein.gif"), [with_caption(f, caption) for f in frames])


if __name__ == "__main__":
    main()
