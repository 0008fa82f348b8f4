"""Answering a question with the keyboard."""

import textwrap
from collections.abc import Mapping

import jax
import numpy as np

from topojax import checks
from topojax.core.timestep import TimeStep
from topojax.core.types import Key
from topojax.env.actions import FORWARD, TURN_LEFT, TURN_RIGHT
from topojax.questions import FIRST_ANSWER, PUT_MARKER, Question
from topojax.questions.question import QuestionState
from topojax.registry import make_over
from topojax_gym_bridge.topogym.switches import logger

_ACTIONS = {"left": TURN_LEFT, "right": TURN_RIGHT, "up": FORWARD, "space": PUT_MARKER}
_KEYS = "Arrows: move. Space: marker. A number, then Enter: answer. Tab: reveal. r: next."
_SIDE, _TEXT_HEIGHT, _COLUMNS = 512, 192, 80  # pixels, pixels, characters


class QuestionPlayer:
    """A question and what the keys do to it. Until the episode ends it shows only the view."""

    state: QuestionState
    ts: TimeStep
    chosen: int | None  # the answer that Enter would give
    _key: Key

    def __init__(self, source: str, seed: int, options: Mapping[str, object]) -> None:
        env, self._params = make_over(source, None, {**options, "autoreset": False})
        assert isinstance(env, Question)
        self.env, self._source, self.reveals = env, source, False
        self._reset, self._step = jax.jit(env.reset), jax.jit(env.step)
        self._enter(checks.integer("seed", seed))

    def press(self, key: str) -> None:
        """Act on a key, by pygame's name for it."""
        digit = key.strip("[]")  # as the keypad names its keys
        if key == "tab":
            self.reveals = not self.reveals
        elif key in ("r", "backspace"):
            self._enter(self.seed + 1)
        elif self.ts.done:
            return
        elif key in _ACTIONS:
            self._act(_ACTIONS[key])
        elif digit.isdecimal():
            typed = int(f"{self.chosen or ''}{digit}"), int(digit)
            self.chosen = next((k for k in typed if k < len(self.env.answers)), None)
        elif key in ("return", "enter") and self.chosen is not None:
            self._act(FIRST_ANSWER + self.chosen)

    def frame(self) -> np.ndarray:
        """Of one size whatever it shows, since the size of a level is not the player's to know."""
        from PIL import Image, ImageDraw, ImageFont

        env = self.env
        if self.reveals or self.ts.done:
            tile = _SIDE // env.size
            picture = env.render_rgb(self.state, self._params, reveal_hidden=True, tile=tile)
        else:
            picture = env.render_view(self.ts.obs, tile=_SIDE // len(self.ts.obs))
        named = [f"{k}: {name}" for k, name in enumerate(env.answers) if name != str(k)]
        parts = filter(None, (env.question, "   ".join(named), _KEYS))
        text = "\n".join(textwrap.fill(part, _COLUMNS) for part in parts)
        page = Image.new("RGB", (_SIDE, _SIDE + _TEXT_HEIGHT), "white")
        page.paste(Image.fromarray(picture))
        ImageDraw.Draw(page).multiline_text(
            (6, _SIDE + 6), text, "black", ImageFont.load_default(13)
        )
        return np.array(page)

    def caption(self) -> str:
        info, answers = self.ts.info, self.env.answers
        steps = f"step {info['steps']}/{self.env.step_limit(self._params)}"
        parts = [f"{self._source} seed {self.seed}", steps]
        if self.ts.done:
            fate = "out of time" if self.ts.truncated else "right" if self.ts.reward else "wrong"
            parts.append(f"{fate}, the answer is {answers[info['truth']]}: press r")
        elif self.chosen is not None:
            parts.append(f"Enter answers {answers[self.chosen]}")
        return " | ".join(parts)

    def _act(self, action: int) -> None:
        self.state, self.ts = self._step(self._key, self.state, int(action), self._params)
        self.chosen = None
        logger.debug("step %s: action=%d reward=%s", self.ts.info["steps"], action, self.ts.reward)

    def _enter(self, seed: int) -> None:
        self.seed, self.chosen, self._key = seed, None, jax.random.key(seed % 2**32)
        self.state, self.ts = self._reset(self._key, self._params)
