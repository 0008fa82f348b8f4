"""Walking a world with the keyboard."""

import logging
from collections.abc import Mapping

import numpy as np

from topojax.env.actions import EgocentricAction, FourwayAction
from topojax.registry import QUESTION_IDS, registration
from topojax_gym_bridge.display import Window, import_pygame
from topojax_gym_bridge.question_player import QuestionPlayer
from topojax_gym_bridge.topogym.settings import read_settings
from topojax_gym_bridge.topogym.single import GridEnv
from topojax_gym_bridge.topogym.switches import logger

_ARROWS: dict[str, dict[str, int]] = {
    "fourway": {action.name.removeprefix("MOVE_").lower(): action for action in FourwayAction},
    "egocentric": dict(zip(("left", "right", "up"), EgocentricAction, strict=True)),
}
_NOT_SETTINGS = ("seed", "layout_seed", "render_mode")
_REPEAT = 200, 60  # milliseconds before a held key repeats, and between repeats


class Player:
    """An environment and what the keys do to it. Four-way, unless `options` say otherwise."""

    def __init__(self, source: str, seed: int, options: Mapping[str, object]) -> None:
        if registration(source):
            raise ValueError(f"play walks gridworlds, and {source} is none; see `topojax list`")
        self._source, self._options = source, {"actions": "fourway", **options}
        self.shows_loops = False
        self.ending: str = ""  # why the episode is over
        self._enter(seed)

    def press(self, key: str) -> None:
        """Act on a key, by pygame's name for it."""
        env = self.env
        if key in _ARROWS[env.actions] and not self.ending:
            _, _, terminated, truncated, self.info = env.step(_ARROWS[env.actions][key])
            if terminated or truncated:
                fate = "goal reached" if self.info["goal_reached"] else "fatal step"
                self.ending = fate if terminated else "out of time"
        elif key == "tab":
            env.reveal_hidden = not env.reveal_hidden
        elif key == "h":
            self.shows_loops = not self.shows_loops
        elif key == "r":
            self.info, self.ending = env.reset()[1], ""
        elif key == "backspace":
            self._enter(self.seed + 1)
            self.env.reveal_hidden = env.reveal_hidden

    def frame(self) -> np.ndarray:
        env, frame = self.env, np.asarray(self.env.render())
        if not self.shows_loops:
            return frame
        return env._with_loops(frame)

    def caption(self) -> str:
        parts = [
            f"{self._source} seed {self.seed}",
            f"step {self.info['steps']}/{self.env.horizon}",
            f"return {self.info['episode_return']:g}",
            *([f"{self.ending}: press r"] if self.ending else []),
        ]
        return " | ".join(parts)

    def _enter(self, seed: int) -> None:
        options = self._options | {"seed": seed, "render_mode": "rgb_array"}
        self.env, self.seed = GridEnv(read_settings(self._source, options)), seed
        self.info, self.ending = self.env.reset()[1], ""


def play(
    source: str, seed: int, options: Mapping[str, object], debug: bool = False
) -> Player | QuestionPlayer:
    """Open a window and follow the keys until it is closed. `debug` logs each step to stderr."""
    pygame, window = import_pygame(), Window()
    if debug:
        logging.basicConfig(format="%(message)s")
        logger.setLevel(logging.DEBUG)
    for name in _NOT_SETTINGS:
        if name in options:
            raise ValueError(f"play sets {name} itself; choose the world with --seed")
    player = (QuestionPlayer if source in QUESTION_IDS else Player)(source, seed, options)
    try:
        window.show(player.frame(), player.caption())
        pygame.key.set_repeat(*_REPEAT)
        while True:
            event = pygame.event.wait(_REPEAT[0])  # waking now and then lets Ctrl-C through
            key = pygame.key.name(event.key) if event.type == pygame.KEYDOWN else None
            if event.type == pygame.QUIT or key in ("escape", "q"):
                return player
            if key:
                player.press(key)
            if key or event.type == pygame.WINDOWEXPOSED:
                window.show(player.frame(), player.caption())
    finally:
        window.close()
