"""The static half of an environment: everything that decides which code is compiled."""

import dataclasses

from topojax.bank.tables import Mechanics

ACTION_MODES = ("egocentric", "fourway")
OBS_MODES = ("local", "vector", "dict", "global")
REWARD_MODES = ("sparse", "none", "coverage", "deceptive", "goal")
TRACKS = ("none", "episode", "lifetime")
NEXT_WORLDS = ("sample", "same")
SEASONS = ("summer", "winter")
MAX_VIEW_RADIUS = 15  # a row of a view fits one 32-bit word


@dataclasses.dataclass(frozen=True)
class Rules:
    actions: str
    obs_mode: str
    view_radius: int
    reward_mode: str
    goal: bool
    slip: bool
    autoreset: bool
    next_world: str
    track: str
    track_betti: bool
    mechanics: Mechanics
    extent: tuple[int, int] | None  # the bank's largest (w, h), where observations depend on it

    @property
    def num_actions(self) -> int:
        return 3 if self.actions == "egocentric" else 4

    @property
    def shows_textures(self) -> bool:
        return self.mechanics.textures and self.obs_mode in ("vector", "dict")

    @property
    def goal_ends_episode(self) -> bool:
        return self.goal and self.reward_mode not in ("none", "coverage")
