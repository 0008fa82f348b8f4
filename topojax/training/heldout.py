"""The episodes that score a policy, during training and after it."""

import dataclasses
import functools
from pathlib import Path

import jax
import numpy as np

from topojax.agents.policy import Policy
from topojax.bank import Bank
from topojax.core.environment import Environment
from topojax.evaluation import pictures
from topojax.evaluation.agents import PolicyAgent
from topojax.evaluation.episodes import Resets, WorldEpisodes, play, schedule_for
from topojax.evaluation.recording import Capture
from topojax.io.optional import if_drawable
from topojax.render.animation import save_gif
from topojax.runs.devices import AS_WRITTEN, on_cpu

_SEED = 2**31 - 1  # every run meets the same episodes
_CPU_LANES, _ACCELERATOR_LANES = 100, 1000


@dataclasses.dataclass(frozen=True)
class Heldout:
    """They are played in equal batches, so that one program serves a quick score and a full one."""

    env: Environment
    params: object
    episodes: int
    unseen: bool = True  # False if they are in the layouts that were trained on
    bank: Bank | None = None
    layouts: int | None = None  # of the bank, that were not trained on

    def score(
        self, policy: Policy, *, quick: bool = False, random: bool = False
    ) -> dict[str, float]:
        """The means of all the episodes, or of the first batch. `random` ignores the policy."""
        count = 1 if quick else len(self._batches)
        played = [{"cut": 0} | self._play(policy, batch, random).metrics for batch in range(count)]
        means = {}
        for name in played[0]:
            values = [np.broadcast_to(batch[name], self._lanes) for batch in played]
            means[name] = float(np.concatenate(values)[: self.episodes].mean(dtype=float))
        return {name: mean for name, mean in means.items() if mean or name != "cut"}

    def save_gif(self, path: Path, policy: Policy, overlay: bool) -> None:
        """Draw the first episodes."""
        played, frames = self._play(policy, 0, False), list[np.ndarray]()
        with if_drawable(path.name):
            for lane in range(min(self._lanes, pictures.EPISODES)):
                world = self.bank.world(int(played.states.world[0, lane])) if self.bank else True
                frames += pictures.frames_of(
                    self.env, self._params, played, lane, overlay and world
                )
            save_gif(path, frames)

    @property
    def _lanes(self) -> int:
        return min(self.episodes, _CPU_LANES if on_cpu() else _ACCELERATOR_LANES)

    @functools.cached_property
    def _params(self) -> object:
        return jax.device_put(self.params)

    @functools.cached_property
    def _batches(self) -> list[dict[str, np.ndarray]]:
        """The keywords of `reset` for each."""
        spread = jax.jit(self.env.evaluation_options, static_argnums=2, compiler_options=AS_WRITTEN)
        options = jax.device_get(spread(jax.random.key(_SEED), self._params, self.episodes))
        order = np.random.RandomState(0).permutation(self.episodes)  # so each is a fair sample
        batches = np.resize(order, (-(-self.episodes // self._lanes), self._lanes))
        return [{name: x[batch] for name, x in options.items()} for batch in batches]

    def _play(self, policy: Policy, batch: int, random: bool) -> WorldEpisodes:
        agent, drawn = PolicyAgent(policy, random), np.arange(min(self._lanes, pictures.EPISODES))
        schedule = schedule_for(agent, self.env, self._params, self._lanes)
        resets = Resets(jax.random.key(_SEED - 1 - batch), self._batches[batch])
        capture = Capture(drawn, pictures.STEPS * (batch == 0))
        return next(play(agent, schedule, self._params, resets, capture))[1]
