"""A gridworld or a question in words, for a language model."""

import dataclasses
import json
import string
from collections.abc import Mapping
from typing import cast

import gymnasium
import numpy as np

from topojax import checks
from topojax.env.options import LAYER_NAMES
from topojax.env.pixels import picture_of_view
from topojax.language.prompts import Prompts, gridworld_prompts, prompts_for, require_text
from topojax.language.replies import MAX_REPLY, NO_ACTION
from topojax.language.views import Symbol, symbols_with
from topojax_gym_bridge.arguments import Idle
from topojax_gym_bridge.canonical import spec
from topojax_gym_bridge.canonical.options import LayerOptions
from topojax_gym_bridge.canonical.single import LayeredEnv
from topojax_gym_bridge.lanes import Info
from topojax_gym_bridge.making import is_pure, make
from topojax_gym_bridge.pure import PureEnv
from topojax_gym_bridge.spaces import Obs

_MAX_PROMPT = 2**14  # characters
_GOAL_CODES = {category: code for code, category in enumerate(spec.GOAL_CATEGORIES, 256)}


class TextEnv(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    """An environment whose observations are prompts, and whose actions are replies.

    Get one from `make_text`.

    Args:
        env: a gridworld or a question from `make`, with no wrapper.
        image: put the picture of the view in `info["image"]`.
    """

    def __init__(self, env: gymnasium.Env, image: bool = False) -> None:
        if not isinstance(env, LayeredEnv | PureEnv):
            raise ValueError(f"text needs an environment from topojax_gym_bridge.make, got {env}")
        self._image = checks.flag("image", image)
        gymnasium.utils.RecordConstructorArgs.__init__(self, image=self._image)
        gymnasium.Wrapper.__init__(self, env)
        self._lane, self._canonical = env, getattr(env, "obs_mode", None) == "canonical"
        if isinstance(env, PureEnv):
            self._prompts = prompts_for(env._placed.env, env._placed.params)
        else:
            require_text(env._kernel.env)
            self._prompts = gridworld_prompts(env._kernel.env, env._settings.options.max_steps)
            self._prompts = _under(env.layer, self._prompts) if env.layer else self._prompts
        glyphs = "".join(symbol.glyph + symbol.meaning for symbol in self._prompts.symbols.values())
        charset = "".join(sorted({*string.printable, *glyphs}))
        self.observation_space = gymnasium.spaces.Text(_MAX_PROMPT, charset=charset)
        self.action_space = gymnasium.spaces.Text(MAX_REPLY, min_length=0, charset=charset)

    @property
    def action_names(self) -> tuple[str, ...]:
        """A reply that gives each action, in the order of their numbers."""
        return self._prompts.actions

    def reset(
        self, *, seed: int | None = None, options: Mapping[str, object] | None = None
    ) -> tuple[str, Info]:
        """Begin an episode.

        Args:
            seed: of the episode, and so of a question's level or a `procedural` world.
            options: those of the environment inside.

        Returns:
            A prompt with the task, the rules, the actions and the first view; and `info`.
        """
        obs, info = self._lane.reset(seed=seed, options=options)
        prompts, boat = self._prompts, isinstance(self._lane, LayeredEnv) and self._lane.world.boat
        if self._canonical:
            prompts = dataclasses.replace(prompts, task=info["instruction"]["text"])
        return prompts.first(self._view(obs), boat), info | self._picture(obs)

    def step(self, action: str) -> tuple[str, float, bool, bool, Info]:
        """Carry out the action that a reply names. A reply that names none costs a step.

        Args:
            action: the reply, which may reason before it gives its action.

        Returns:
            The next prompt, the reward, `terminated`, `truncated`, and `info`. That adds `action`,
            the name of the one that was read or None, and `success`.
        """
        if not isinstance(action, str):
            names = ", ".join(map(repr, self.action_names[:3]))
            raise ValueError(f"a reply is a string, such as {names}; got {action!r:.60}")
        number = self._prompts.reader.read(action)
        step = self._lane.step(Idle.SKIP if number == NO_ACTION else number)
        obs, reward, terminated, truncated, info = step
        info.setdefault("success", info["goal_reached"])
        info["action"] = None if number == NO_ACTION else self.action_names[number]
        success = info["success"] if terminated or truncated else None
        prompt = self._prompts.after(number, self._view(obs), success)
        return prompt, reward, terminated, truncated, info | self._picture(obs)

    def _view(self, obs: Obs) -> np.ndarray:
        """Its codes. Under canonical observations, each goal has a code of its own."""
        if not isinstance(obs, dict):
            return obs
        last = cast(LayeredEnv, self._lane)._last
        view = np.array(last and last.obs, int)
        for cell in json.loads(str(obs[spec.STRUCTURED]))["cells"]:
            for category in _GOAL_CODES.keys() & cell.get("objects", ()):
                view[len(view) // 2 - cell["f"], len(view) // 2 + cell["r"]] = _GOAL_CODES[category]
        return view

    def _picture(self, obs: Obs) -> Info:
        if not self._image:
            return {}
        if isinstance(obs, dict):
            return {"image": obs[spec.HEAD]}
        return {"image": picture_of_view(obs, self._prompts.tiles)}


def make_text(id: object, *, image: bool = False, **options: object) -> TextEnv:
    """Make an environment for a language model: `reset` gives a prompt, and `step` takes a reply.

    Args:
        id: a gridworld or a question, in any form that `make` takes.
        image: put the picture of the view in `info["image"]`, as `(S, S, 3)` uint8.
        **options: those of `make`. Text is written from the view, so `obs_mode` may only be
            "local" or "canonical". An option of the image-and-language layer turns that on.

    Returns:
        A Gymnasium environment that never resets itself.
    """
    if not (is_pure(id) or "params" in options):
        options.setdefault("obs_mode", "canonical" if options.keys() & LAYER_NAMES else "local")
    return TextEnv(make(id, **options), image)


def _under(layer: LayerOptions, prompts: Prompts) -> Prompts:
    """`prompts`, with the layer's word "stop" and its goals."""
    if layer.actions == "waypoint":
        raise ValueError("a reply names one step, so text has no waypoints; use actions='words'")
    stop = "give up, which ends the episode"
    if layer.stop_to_succeed:
        stop = "end the episode. You succeed only by this, on the goal or next to it"
    goals = [(code, Symbol(name[0].upper(), name)) for name, code in _GOAL_CODES.items()]
    return dataclasses.replace(
        prompts,
        moves={**prompts.moves, "stop": stop} if layer.actions == "words" else prompts.moves,
        symbols=symbols_with([*prompts.symbols.items(), *goals]),
    )
