"""What a language model is told. The rules are those of the options, and betray no world."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence

import numpy as np

from topojax.core.environment import Environment
from topojax.env.environment import Env
from topojax.env.rules import Rules
from topojax.language.replies import NO_ACTION, ReplyReader
from topojax.language.views import AGENT, Symbol, symbols_with, write_view
from topojax.paint.tiles import Tile
from topojax.questions import MARKER, MIRRORED_MARKER, Question
from topojax.questions.marker import TILES

_EGOCENTRIC = {
    "left": "turn left on the spot",
    "right": "turn right on the spot",
    "forward": f"step onto the cell above {AGENT}",
}
_FOURWAY = {
    "up": f"step onto the cell above {AGENT}",
    "down": "step onto the cell below it",
    "left": "step onto the cell to its left",
    "right": "step onto the cell to its right",
}
_MARKERS = {MARKER: "your marker, the right way round", MIRRORED_MARKER: "your marker, mirrored"}
_VIEW = f"You are in a grid world, and see the cells round you from above. You are {AGENT}"
_TURNING = f"{_VIEW}, at the centre and facing the top. The view turns when you do."
_UPRIGHT = f"{_VIEW}, at the centre."
_WALLS = "Walls block the way, and hide what lies behind them."
_SURPRISES = (
    "A wall may be a secret door, which opens after some bumps. The world's edges may be glued "
    "together, so a straight walk may bring you back, perhaps mirrored."
)
_BOAT = "You are a boat, and sink if you bump into a wall or a hole."
_SLIPS = "Now and then a random action takes the place of yours."
_HOW_TO_REPLY = 'You may reason first. End each reply with one action, as in "Action: left".'


@dataclasses.dataclass(frozen=True)
class Prompts:
    """The words of one environment. `prompts_for` makes them."""

    task: str
    rules: Sequence[str]
    moves: Mapping[str, str]  # what each does, by its name and in the order of their numbers
    symbols: Mapping[int, Symbol]
    tiles: Sequence[Tile]  # the pictures of the codes above the built-in ones
    answers: Sequence[str] = ()
    outcomes: tuple[str, str] | None = None  # how a failure and a success are told

    @functools.cached_property
    def reader(self) -> ReplyReader:
        return ReplyReader(tuple(self.moves), self.answers)

    @functools.cached_property
    def actions(self) -> tuple[str, ...]:
        """The name of each."""
        return (*self.moves, *(f"answer {answer}" for answer in self.answers))

    def first(self, view: np.ndarray, boat: bool = False) -> str:
        """The task, the rules, the actions and the first view."""
        actions = [f"- {name}: {meaning}" for name, meaning in self.moves.items()]
        if self.answers:
            choices = ", ".join(self.actions[len(self.moves) :])
            actions.append(f"- {choices}: give that answer, which ends the episode")
        rules = " ".join([*self.rules, *[_BOAT] * boat])
        listed = "\n".join(["Actions:", *actions, _HOW_TO_REPLY])
        return "\n\n".join([f"Task: {self.task}", rules, listed, self._sight(view)])

    def again(self, view: np.ndarray) -> str:
        """What opens a later episode of one conversation."""
        return f"A new episode begins, in the same world.\n\n{self._sight(view)}"

    def after(self, action: int, view: np.ndarray, success: bool | None = None) -> str:
        """What follows a step. `success` is None unless it has ended the episode."""
        parts = [self._sight(view)]
        if action == NO_ACTION:
            names = ", ".join(self.actions)
            parts.insert(0, f"Your reply named no action, and cost a step. Choose from: {names}.")
        if success is not None:
            outcome = [self.outcomes[success]] if self.outcomes else []
            parts.append(" ".join(["The episode is over.", *outcome]))
        return "\n\n".join(parts)

    def _sight(self, view: np.ndarray) -> str:
        return f"You see:\n{write_view(view, self.symbols)}"


def require_text(env: Environment) -> Env | Question:
    """The gridworld or the question inside, unless wrappers change its view or its actions."""
    inner = env.unwrapped
    if not isinstance(inner, Env | Question):
        raise ValueError(f"only gridworlds and questions have text, unlike {type(inner).__name__}")
    if isinstance(inner, Env) and (inner.obs_mode != "local" or inner.observation_fn is not None):
        given = "observation_fn" if inner.observation_fn else f"obs_mode={inner.obs_mode!r}"
        raise ValueError(f"text is written from the view of obs_mode='local', not from {given}")
    if (env.observation_spec, env.action_spec) != (inner.observation_spec, inner.action_spec):
        raise ValueError(
            f"text needs the environment's own view and actions, which {type(env).__name__} changes"
        )
    return inner


def prompts_for(env: Environment, params: object) -> Prompts:
    inner = require_text(env)
    if isinstance(inner, Env):
        return gridworld_prompts(inner, getattr(params, "max_steps", None))
    return Prompts(
        task=inner.question,
        rules=[_TURNING, _WALLS, _time_rule(env.step_limit(params))],
        moves=_EGOCENTRIC | {"marker": "put your one marker on your cell, wherever it lay before"},
        symbols=symbols_with((code, Symbol(TILES[code].glyph, _MARKERS[code])) for code in TILES),
        tiles=tuple(TILES.values()),
        answers=inner.answers,
        outcomes=("You did not give the right answer.", "Your answer is right."),
    )


def gridworld_prompts(rules: Rules, max_steps: int | None) -> Prompts:
    """Without `max_steps` no limit is told, since a horizon gives away how far the goal is."""
    turns, seeks = rules.actions == "egocentric", rules.goal_ends_episode
    owners = {tile: mechanic.name for mechanic in rules.mechanics for tile in mechanic.tiles}
    own = [(code, Symbol(t.glyph, owners[t].replace("_", " "))) for t, code in rules.codes.items()]
    return Prompts(
        task="Find the goal, and step onto it."
        if seeks
        else "Explore. Stand on as many different cells as you can.",
        rules=[
            _TURNING if turns else _UPRIGHT,
            _WALLS,
            _SURPRISES,
            *[_SLIPS] * rules.slip,
            _time_rule(max_steps),
        ],
        moves=_EGOCENTRIC if turns else _FOURWAY,
        symbols=symbols_with(own),
        tiles=tuple(rules.codes),
        outcomes=("You did not reach the goal.", "You reached the goal.") if seeks else None,
    )


def _time_rule(limit: int | None) -> str:
    steps = "a limited number of" if limit is None else int(limit)
    return f"Each reply takes a step, and you have {steps} steps."
