"""From the settings of `topojax train` to the worlds that it trains in and holds out."""

import dataclasses
import hashlib
from collections.abc import Mapping, Sequence

from topojax import checks, levels
from topojax.agents.bonuses import BONUSES
from topojax.agents.guided.recipe import GuidedRecipe
from topojax.agents.searcher.recipe import SearcherRecipe, training_levels
from topojax.agents.storage import SEARCHER
from topojax.bank import Bank, load_bank
from topojax.core.environment import Environment
from topojax.core.static import replace
from topojax.env.factory import compile_env
from topojax.env.options import OPTION_NAMES, Options
from topojax.env.params import Params
from topojax.registry import make_over, registration
from topojax.runs.description import describe
from topojax.runs.guard import Record
from topojax.tasks.multi_area.env import MultiArea
from topojax.training.default_worlds import (
    HELDOUT_SEEDS,
    SEEDS,
    default_recipes,
    generated,
    prebuilt,
)
from topojax.training.heldout import Heldout
from topojax.training.run import Job
from topojax.training.settings import CURRICULA, Settings
from topojax.training.trainer import algorithm_for, fingerprint_of
from topojax.worlds.recipe import resolve
from topojax.worlds.world import World

_MOST_WITHHELD = 1000


def job_of(settings: Settings) -> Job:
    own = [name for name in settings.ids if registration(name)]
    sources = {"ids": settings.ids, "--bank": settings.bank, "--levels": settings.levels}
    if len(given := [name for name, source in sources.items() if source]) > 1:
        raise ValueError(f"give {given[0]} or {given[1]}, not both")
    if (own or settings.bank or settings.levels) and (settings.seeds or settings.heldout_seeds):
        raise ValueError(
            f"{(own or given)[0]} has no layout seeds; leave out --seeds and --heldout-seeds"
        )
    if settings.options.get("autoreset") is False:
        raise ValueError("PPO needs episodes to restart; leave autoreset=False out")
    if own and len(settings.ids) > 1:
        raise ValueError(f"{own[0]} cannot share a run with other ids; train it alone")
    if settings.curriculum == "replay" and not (settings.levels or own):
        raise ValueError(
            "--curriculum replay edits levels; add --levels, such as --levels chambers"
        )
    if settings.curriculum and settings.recipe:
        raise ValueError(
            f"--recipe {settings.recipe} chooses its own worlds; leave out --curriculum"
        )
    if settings.recipe == "guided" and (own or settings.levels):
        raise ValueError("--recipe guided trains on the worlds of ids or of --bank")
    if settings.recipe == SEARCHER:
        job = _searcher(settings)
    else:
        job = (_without_bank if own or settings.levels else _gridworlds)(settings)
    return job._replace(algorithm=replace(job.algorithm, bonus=BONUSES.get(settings.bonus or "")))


def keep_apart(
    worlds: Sequence[World], candidates: Sequence[World] = ()
) -> tuple[list[World], list[World]]:
    """Training worlds, and held-out ones that share no layout with them or with each other.

    Another seed may give the same layout, so layouts are told apart by digest. If none of the
    `candidates` is new, a fifth of the layouts of `worlds` are withheld instead.
    """
    digests = [world.digest() for world in worlds]
    layouts = dict(zip(digests, worlds, strict=True))
    fresh = {digest: world for world in candidates if (digest := world.digest()) not in layouts}
    if fresh:
        return list(worlds), list(fresh.values())
    # The widest and the tallest stay: they fix the shape of `global` observations.
    spare = sorted(layouts.keys() - {world.digest() for world in _largest(worlds)})
    withheld = set(spare[: min(max(1, len(layouts) // 5), _MOST_WITHHELD)])
    kept = [world for world, digest in zip(worlds, digests, strict=True) if digest not in withheld]
    return kept, [world for digest, world in layouts.items() if digest in withheld]


def made_from_levels(name: str, given: Mapping[str, object]) -> tuple[Environment, object]:
    """The environment of a sampler, from its fields and the options of `make` together."""
    options = {key: value for key, value in given.items() if key in OPTION_NAMES}
    fields = {key: value for key, value in given.items() if key not in options}
    return compile_env(levels.sampler(name, **fields), Options(**options))  # type: ignore[arg-type]


def _without_bank(settings: Settings) -> Job:
    if settings.levels:
        env, params = made_from_levels(settings.levels, settings.options)
    else:
        env, params = make_over(settings.ids[0], None, settings.options)
    algorithm = algorithm_for(env, params, settings.ppo, CURRICULA.get(settings.curriculum or ""))
    has_maps = isinstance(params, Params) and params.tables is not None
    unseen = not (has_maps or isinstance(env.unwrapped, MultiArea))
    record = Record(settings.plain(), describe(env=env, params=params), fingerprint_of(params))
    where = f"endless {settings.levels} levels" if settings.levels else settings.ids[0]
    if settings.levels and not settings.curriculum and getattr(env, "next_world", "") == "same":
        where = f"one {settings.levels} level for each lane, since next_world is 'same'"
    heldout = Heldout(env, params, settings.episodes, unseen)
    return Job(algorithm, params, record, settings.labels, heldout, description=where)


def _searcher(settings: Settings) -> Job:
    if any((settings.ids, settings.bank, settings.levels, settings.seeds, settings.heldout_seeds)):
        raise ValueError(
            "--recipe searcher learns in endless levels of its own; leave out ids, --bank, "
            "--levels and their seeds"
        )
    fields = [field.name for field in dataclasses.fields(SearcherRecipe)]
    for name in settings.options:
        checks.choice("field of the searcher's recipe", name, fields)
    recipe = SearcherRecipe(**settings.options)  # type: ignore[arg-type]
    env, params = training_levels()
    in_full = settings.plain() | {"options": dataclasses.asdict(recipe)}
    record = Record(in_full, describe(env=env, params=params), fingerprint_of(params))
    heldout, where = Heldout(env, params, settings.episodes), "the searcher's endless levels"
    algorithm = recipe.prepare(env, settings.ppo)
    return Job(algorithm, params, record, settings.labels, heldout, description=where)


def _gridworlds(settings: Settings) -> Job:
    options = settings.parsed[0]
    if options.world_weights is not None:
        raise ValueError(
            "some worlds are held out, so world_weights would not fit; train in Python"
        )
    worlds, withheld = worlds_of(settings)
    if settings.recipe:
        ppo, params = GuidedRecipe().prepare(Bank(worlds), options, settings.ppo)
    else:
        env, params = compile_env(Bank(worlds), options)
        ppo = algorithm_for(env, params, settings.ppo, CURRICULA.get(settings.curriculum or ""))

    played = withheld or worlds
    bank = Bank([*played, *_largest(worlds)])  # the last two only set its extent
    made = compile_env(bank, dataclasses.replace(options, world_weights=[1] * len(played) + [0, 0]))
    heldout = Heldout(*made, settings.episodes, bool(withheld), bank, len(withheld))
    record = Record(settings.plain(), describe(params=params), fingerprint_of_worlds(worlds))
    where = f"{len(worlds):,} worlds, with {len(withheld) or 'none'} held out"
    return Job(ppo, params, record, settings.labels, heldout, len(worlds), where)


def fingerprint_of_worlds(worlds: Sequence[World]) -> str:
    return hashlib.sha256(" ".join(world.digest() for world in worlds).encode()).hexdigest()


def worlds_of(settings: Settings) -> tuple[list[World], list[World]]:
    """Those that a run of gridworlds trains in, and those that it holds out."""
    fields = settings.parsed[1]
    if settings.bank is None:
        return keep_apart(*_generate(settings, fields))
    if fields:
        raise ValueError(f"a bank's worlds are already built, so {', '.join(fields)} cannot apply")
    return keep_apart(load_bank(settings.bank).worlds)


def _generate(settings: Settings, fields: dict[str, object]) -> tuple[Sequence[World], ...]:
    recipes = [resolve(name, **fields) for name in settings.ids] or default_recipes(fields)
    seeds, others = (
        [seed for first, last in stretches or () for seed in range(first, last + 1)] or list(usual)
        for stretches, usual in ((settings.seeds, SEEDS), (settings.heldout_seeds, HELDOUT_SEEDS))
    )
    is_default = not (settings.ids or fields) and seeds + others == [*SEEDS, *HELDOUT_SEEDS]
    worlds = prebuilt() if is_default else generated(recipes, seeds + others)
    return worlds[: len(seeds) * len(recipes)], worlds[len(seeds) * len(recipes) :]


def _largest(worlds: Sequence[World]) -> list[World]:
    return [max(worlds, key=lambda w: w.size[0]), max(worlds, key=lambda w: w.size[1])]
