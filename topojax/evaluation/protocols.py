"""The protocols, and how the worlds of a bank are played and scored under them."""

import dataclasses
import functools
import itertools
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from topojax import checks
from topojax.agents.explorers import Gluing, Method
from topojax.agents.guided.method import Guided
from topojax.agents.guided.network import Navigator
from topojax.agents.policy import Policy, warn_of_new_codes
from topojax.agents.searcher.method import Searcher
from topojax.agents.searcher.network import SearchNetwork
from topojax.bank import Bank
from topojax.core import static
from topojax.core.environment import Environment
from topojax.core.types import Key, TreeT
from topojax.env.environment import Env
from topojax.env.factory import compile_env
from topojax.env.options import Options
from topojax.env.params import Params
from topojax.env.terrain import present
from topojax.evaluation.agents import (
    BaseAgent,
    HostAgent,
    MethodAgent,
    PolicyAgent,
    ScriptedAgent,
    SearcherAgent,
)
from topojax.evaluation.chambers import no_entries
from topojax.evaluation.conversations import TextAgent
from topojax.evaluation.episodes import (
    Resets,
    Schedule,
    WorldEpisodes,
    episodes_in,
    play,
    play_on_device,
    schedule_for,
)
from topojax.evaluation.recording import Capture
from topojax.evaluation.results import (
    RESULTS,
    UNTRAINED,
    ResultRow,
    WorldScores,
    result_row,
    scores_of,
)
from topojax.io.progress import Progress
from topojax.io.tabular import write_csv
from topojax.questions import Question
from topojax.runs.folder import Parts
from topojax.runs.leaves import named_leaves
from topojax.runs.workers import work_through
from topojax.worlds.surface import WALL

USUAL_EPISODES = {"independent": 100, "consecutive": 50, "search": 1}
USUAL_LANES, _WORLDS = 400, 64  # the most that are played at once, by default
_PART = "world-{}.done"


def episodes_under(protocol: str, episodes: int | None, name: str = "episodes") -> int:
    usual = USUAL_EPISODES[checks.choice("protocol", protocol, USUAL_EPISODES)]
    return checks.integer(name, usual if episodes is None else episodes, 1, 10**6)


class WorldBatch(NamedTuple):
    """Worlds that are played side by side."""

    rows: Sequence[int]
    agent: BaseAgent
    schedule: Schedule
    params: Callable[[], object]  # on the present thread's device
    resets: Resets
    capture: Capture = Capture()

    def play(self) -> Iterator[tuple[int, WorldEpisodes]]:
        """Each world's row and episodes."""
        given = self.agent, self.schedule, self.params(), self.resets
        needs_host = self.capture.drawn is not None or isinstance(self.agent, HostAgent)
        if needs_host or not self.schedule.tracks:
            for place, episodes in play(*given, self.capture):
                yield self.rows[place], episodes
            return
        metrics, visits = jax.device_get(play_on_device(*given))
        for place, row in enumerate(self.rows):
            yield row, episodes_in(self.schedule, place, metrics, visits)


def lone_batch(
    agent: BaseAgent, made: tuple[Environment, object], episodes: int, lanes: int | None, key: Key
) -> WorldBatch:
    """Independent episodes of any environment and its params, as if of one world."""
    if isinstance(agent, MethodAgent):
        raise ValueError(f"{type(agent.method).__name__} is a Method, which needs numbered worlds")
    env, params = made[0], jax.device_put(made[1])
    if isinstance(agent, ScriptedAgent) and isinstance(env.unwrapped, Question):
        agent = ScriptedAgent(env.unwrapped)
    schedule = schedule_for(agent, env, params, _lanes_for(episodes, lanes or episodes))
    if isinstance(agent, PolicyAgent):
        warn_of_new_codes(agent.policy, env, params)
    schedule = dataclasses.replace(schedule, episodes=episodes)
    return WorldBatch([0], agent, schedule, lambda: params, Resets(key))


@dataclasses.dataclass(frozen=True, eq=False)
class Evaluator:
    """The worlds of a bank under a protocol. They are compiled once, for any number of agents."""

    bank: Bank
    protocol: str
    episodes: int
    options: Options = dataclasses.field(default_factory=Options)
    lanes: int | None = None  # the most at once
    _compiled: dict[tuple[int, ...], tuple[Env, Params, Callable[[], object]]] = dataclasses.field(
        default_factory=dict
    )

    @functools.cached_property
    def order(self) -> list[int]:
        """The rows by horizon: a batch lasts as long as its longest episode, so like ones share."""
        return sorted(range(len(self.bank)), key=self.bank.horizon)

    def require_fit(self, agent: BaseAgent) -> None:
        """Raise unless the agent can act here, and warn if a policy would see new things."""
        suited = self._suited(agent)
        suited.require_room_in(self.bank)
        env, params, _ = self._compile(self._groups(suited)[0])
        agent.prepare(env)
        if isinstance(agent, PolicyAgent):
            warn_of_new_codes(agent.policy, env, params)

    def batches(
        self, agent: BaseAgent, key_of: Callable[[int], Key], rows: Iterable[int]
    ) -> list[WorldBatch]:
        """Those that play these `rows`. Each has the key of its first row."""
        agent, wanted, batches = self._suited(agent), set(rows), []
        for group in self._groups(agent):
            places = {row: place for place, row in enumerate(group)}
            if not (waiting := [row for row in self.order if row in places and row in wanted]):
                continue
            env, params, placed = self._compile(group)
            lanes, worlds = self._layout(agent)
            schedule = dataclasses.replace(
                schedule_for(agent, env, params, lanes * worlds),
                episodes=self.episodes,
                lanes=lanes,
                worlds=worlds,
                consecutive=self.protocol == "consecutive",
                tracks=True,
            )
            for first in range(0, len(waiting), worlds):
                part = waiting[first : first + worlds]
                world = np.resize(np.array([places[row] for row in part], np.int32), worlds)
                resets = Resets(key_of(part[0]), {"world": world.repeat(lanes)}, len(part))
                batches.append(WorldBatch(part, agent, schedule, placed, resets))
        return batches

    def _groups(self, agent: BaseAgent) -> list[tuple[int, ...]]:
        """The rows that share a program. A fresh memory may be a map, of one size of world."""
        is_fresh = isinstance(agent, MethodAgent) and agent.trained is None
        return by_size(self.bank) if is_fresh else [tuple(range(len(self.bank)))]

    def _suited(self, agent: BaseAgent) -> BaseAgent:
        """Only in independent episodes do several lanes share a method's memory."""
        policy = agent.policy if isinstance(agent, PolicyAgent) else None
        # `Guided` calls the network itself, so a subclass of `Policy` must stay as it is.
        if type(policy) is Policy and isinstance(policy.network.module, Navigator):
            agent = MethodAgent(Guided(), policy=policy)
        if type(policy) is Policy and isinstance(policy.network.module, SearchNetwork):
            agent = SearcherAgent(Searcher(), own=policy)
        if not isinstance(agent, MethodAgent):
            return agent
        if agent.policy is not None and self.protocol != "consecutive":
            return PolicyAgent(agent.policy)
        if agent.policy is None and isinstance(agent.method, Guided):
            raise ValueError("guided must first be trained, by transfer; or play 'pretrained'")
        lasts, method, trained = self.protocol != "independent", agent.method, agent.trained
        lanes = 1 if lasts else min(method.lanes, self.lanes or method.lanes)
        method = static.replace(method, lanes=lanes)
        if trained is not None:
            trained = _for_lanes(trained, memory_shapes(method, self.bank.world(0).size))
        learns = lasts and trained is None
        return dataclasses.replace(agent, method=method, trained=trained, learns=learns)

    def _layout(self, agent: BaseAgent) -> tuple[int, int]:
        """The lanes of a world, and the worlds of a batch."""
        if isinstance(agent, MethodAgent):
            return agent.method.lanes, 1
        most = self.lanes or USUAL_LANES
        lanes = 1 if self.protocol == "consecutive" else _lanes_for(self.episodes, most)
        return lanes, min(len(self.bank), most // lanes, self.lanes or _WORLDS)

    def _compile(self, rows: tuple[int, ...]) -> tuple[Env, Params, Callable[[], object]]:
        if rows not in self._compiled:
            env, params = compile_worlds(self.bank.select(rows), self.options)
            if self.protocol == "search":
                params = _for_search(params)
            on = functools.cache(lambda device: jax.device_put(params))
            self._compiled[rows] = env, params, lambda: on(jax.config.values["jax_default_device"])
        return self._compiled[rows]


class ScoreTable:
    """The scores of an evaluator's worlds. With `parts`, each is saved as soon as it is known."""

    def __init__(
        self, labels: Sequence[Mapping[str, object]], evaluator: Evaluator, parts: Parts | None
    ) -> None:
        self._labels, self._evaluator, self._parts = labels, evaluator, parts
        won = np.zeros(evaluator.episodes, bool) if evaluator.protocol == "consecutive" else None
        self._like = like = WorldScores(won=won, chamber_entries=no_entries(evaluator.bank.worlds))
        self._scores = [parts and parts.load(_PART.format(row), like) for row in range(len(labels))]
        self.training = [UNTRAINED] * len(labels)  # each row's columns of training
        self.drawn: dict[int, WorldEpisodes] = {}  # by row, where a batch captured states

    @property
    def waiting(self) -> list[int]:
        return [row for row, scores in enumerate(self._scores) if scores is None]

    def play(self, batches: Sequence[WorldBatch], progress: Progress) -> None:
        """Share them between the cores or devices. A function stays in the caller's thread."""
        is_function = any(isinstance(batch.agent, HostAgent) for batch in batches)
        if is_function and (kept := len(self._scores) - len(self.waiting)):
            print(f"Keeping {kept} finished worlds; new weights need a new out.", file=sys.stderr)
        branches = any(
            isinstance(batch.agent, MethodAgent) and batch.agent.method.branches
            for batch in batches
        )
        try:
            if branches or (len(batches) > 1 and not is_function):
                return work_through(batches, self._add, progress, branches=branches)
            with progress:
                for count in itertools.chain.from_iterable(map(self._add, batches)):
                    progress.advance(count)
        except (Exception, KeyboardInterrupt) as error:
            vars(error)["finished_rows"] = rows = self._rows()
            saved = ", and the same call goes on from there" if self._parts else ""
            error.add_note(
                f"{len(rows)} of {len(self._scores)} worlds were finished. Their rows are in this "
                f"exception's finished_rows{saved}."
            )
            raise

    def forget(self, rows: Iterable[int]) -> None:
        for row in rows:
            self._scores[row] = None
            if self._parts:
                self._parts.delete(_PART.format(row))

    def finish(self, agent: BaseAgent) -> list[ResultRow]:
        """Write the rows. Nothing tells whether a function is as it was, so it is played anew."""
        rows = self._rows()
        if isinstance(agent, TextAgent):
            rows = [row | agent.columns(place) for place, row in enumerate(rows)]
        if self._parts:
            write_csv(self._parts.folder / RESULTS, rows)
        if isinstance(agent, HostAgent):
            self.forget(range(len(rows)))
        return rows

    def _add(self, batch: WorldBatch) -> Iterator[int]:
        bank, rules = self._evaluator.bank, batch.schedule.env.unwrapped
        assert isinstance(rules, Env)
        for row, played in batch.play():
            self._scores[row] = scores_of(played, bank.world(row), rules, self._like)
            if played.states is not None:
                self.drawn[row] = played._replace(steps=None)
            if self._parts and played.steps:
                self._parts.save(f"{row}.steps", played.steps)
            if self._parts:
                self._parts.save(_PART.format(row), self._scores[row])
            yield 1

    def _rows(self) -> list[ResultRow]:
        bank, episodes = self._evaluator.bank, self._evaluator.episodes
        return [
            result_row(self._labels[row], bank.world(row), self.training[row], scores, episodes)
            for row, scores in enumerate(self._scores)
            if scores
        ]


def _lanes_for(episodes: int, most: int) -> int:
    """The fewest lanes that need no more waves than `most` do."""
    return -(-episodes // -(-episodes // most))


def compile_worlds(bank: Bank, options: Options | None = None) -> tuple[Env, Params]:
    """The default options are the published rules. The params are NumPy's."""
    fixed = dataclasses.replace(
        options or Options(), autoreset=False, next_world="same", world_weights=None
    )
    return compile_env(bank, fixed)


def by_size(bank: Bank) -> list[tuple[int, ...]]:
    """The indices of the worlds of each size."""
    sizes = [world.size for world in bank.worlds]
    return [tuple(k for k, own in enumerate(sizes) if own == size) for size in sorted(set(sizes))]


def memory_shapes(method: Method, size: tuple[int, int]) -> dict[str, tuple[int, ...]]:
    def begin() -> object:
        return method.init(jax.random.key(0), Gluing(jnp.int32(WALL), jnp.int32(WALL), *size))

    return {name: leaf.shape for name, leaf in named_leaves(jax.eval_shape(begin)).items()}


def _for_lanes(memory: TreeT, shapes: dict[str, tuple[int, ...]]) -> TreeT:
    """`memory`, with what it keeps for each lane cut or repeated to suit the `shapes`."""

    def fitted(name: str, leaf: jax.Array) -> jax.Array:
        for axis, (had, wanted) in enumerate(zip(np.shape(leaf), shapes[name], strict=True)):
            leaf = leaf if had == wanted else jnp.take(leaf, np.arange(wanted) % had, axis)
        return leaf

    leaves = [fitted(name, leaf) for name, leaf in named_leaves(memory).items()]
    return jax.tree.unflatten(jax.tree.structure(memory), leaves)


def _for_search(params: Params) -> Params:
    """An episode may last for the world's free cells plus three horizons, wherever it begins."""
    tables = present(params.tables)
    tables = tables._replace(
        horizon=tables.free_cells + 3 * tables.horizon,
        start_horizons=jax.tree.map(np.zeros_like, tables.start_horizons),
    )
    return dataclasses.replace(params, tables=tables, max_steps=None)
