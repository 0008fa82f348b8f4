"""Film the searcher on a Klein bottle, for the README: python docs/gallery/film.py"""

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

SEEDS, EPISODES = range(100, 132), 64  # seeds that are in no split
ANYWHERE = {"base": "klein", "placement": "random", "start_placement": "random"}


def main() -> None:
    bank = topojax.build_bank("TopoJAX/Decoys4-50-v0", SEEDS, **ANYWHERE)
    env, params = topojax.make(bank, max_steps=2000)
    agent, resets = PolicyAgent(load_policy("searcher")), Resets(jax.random.key(0))
    schedule = schedule_for(agent, env, params, EPISODES)
    ((_, played),) = play(agent, schedule, params, resets, Capture(np.arange(EPISODES)))
    steps = played.metrics["length"]
    lane = np.argsort(steps)[EPISODES // 2]  # a middling one
    caption = f"A Klein bottle: the goal in {steps[lane]} steps"
    frames = frames_of(env, jax.device_put(params), played, lane, mapped=True)
    save_gif(Path(__file__).with_name("searcher.gif"), [with_caption(f, caption) for f in frames])


if __name__ == "__main__":
    main()
