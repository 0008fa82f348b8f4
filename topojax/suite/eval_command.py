"""`topojax eval`, from its arguments to its files."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from topojax import checks
from topojax.agents.storage import PRETRAINED, load_policy, policy_file
from topojax.bank import Bank, build_bank, load_bank
from topojax.core.types import PyTree
from topojax.env.factory import compile_env
from topojax.env.options import OPTION_NAMES, split_options
from topojax.io.tabular import write_csv
from topojax.registry import make_over, registration
from topojax.runs.checkpoint import read_checkpoint
from topojax.runs.description import describe
from topojax.runs.folder import RUNS, new_numbered
from topojax.runs.guard import plain
from topojax.suite.assessment import FAMILIES, Subject, assess, by_family, family_table
from topojax.suite.frozen import PROTOCOLS, USUAL_EPISODES
from topojax.suite.settings import fingerprint, opened
from topojax.suite.splits import load_split, split_of_bank
from topojax.suite.transfer_learning import transfer
from topojax.training.problem import fingerprint_of_worlds, made_from_levels, worlds_of
from topojax.training.settings import Settings, settle
from topojax.training.trainer import fingerprint_of

_SHOWCASE = "TopoJAX/TopKlein-50-v0"  # for a policy that has no worlds of its own


class Where(NamedTuple):
    ids: Sequence[str]
    bank: Path | None
    split: str | None
    seeds: Sequence[int] | None
    options: Mapping[str, object]


def evaluate_and_report(
    source: str,
    where: Where,
    episodes: int | None,
    out: Path | None,
    record: bool,
    protocol: str,
    seed: int,
    run: int,
) -> str:
    """Do what `topojax eval` does, and return what it prints."""
    usual = USUAL_EPISODES[checks.choice("protocol", protocol, PROTOCOLS)]
    episodes = checks.integer("episodes", usual if episodes is None else episodes, 1, 10**6)
    policy, meta = load_policy(source, run), plain(read_checkpoint(policy_file(source)).meta)
    earlier = meta.get("settings", {})
    trained = settle({}, earlier) if "ids" in earlier else None
    subject = _subject(where, trained, meta.get("fingerprint"))
    policy.prepare(subject.env)
    if protocol == "consecutive" and (record or where.options or subject.split is None):
        raise ValueError(
            "--protocol consecutive plays gridworlds by the benchmark's own rules; leave out "
            "--record and --set"
        )
    out = out or new_numbered(RUNS, "eval-")
    if subject.split and protocol == "consecutive":
        how = {"eval_episodes": episodes, "protocol": protocol, "seed": seed}
        rows = transfer(policy, test=subject.split, out=out, **how)  # type: ignore[arg-type]
    else:
        settings = {
            "benchmark": "eval",
            "method": PRETRAINED if source == PRETRAINED else Path(source).resolve().stem,
            "fields": plain({"weights": fingerprint_of(policy.weights)[:12], **where.options}),
            "steps": 0,
            "eval_episodes": episodes,
            "seed": checks.integer("seed", seed),
            "worlds": fingerprint(subject.split) if subject.split else subject.name,
            "world_count": len(subject.split) if subject.split else 1,
        }
        identity = describe(env=subject.env, params=subject.params)
        with opened(out, settings, identity, accept_code_change=None):
            rows = assess(policy, subject, episodes, seed, out, record)
    write_csv(out / FAMILIES, families := by_family(rows))
    files = sorted(path.name for path in out.iterdir() if path.is_file() and path.name[0] != ".")
    return f"{family_table(families)}\nIn {out}: {', '.join(files)}"


def _subject(where: Where, run: Settings | None, trained_on: str | None) -> Subject:
    """The worlds asked for, under the options that the run was trained with.

    `trained_on` is the fingerprint of the run's worlds; a policy that was saved alone has none.
    """
    sources = {"ids": where.ids, "--bank": where.bank, "--split": where.split}
    if len(given := [name for name, source in sources.items() if source]) > 1:
        raise ValueError(f"give {given[0]} or {given[1]}, not both")
    own = [
        name for name in where.ids or (run.ids if run and not given else ()) if registration(name)
    ]
    if where.seeds is not None and (own or not where.ids):
        raise ValueError("--seeds picks the worlds of a gridworld's id; leave it out")
    if own and len(where.ids) > 1:
        raise ValueError(f"{own[0]} cannot be evaluated beside other ids; give it alone")
    trained: Mapping[str, PyTree] = run.options if run else {}
    if own:
        kept = trained if run and run.ids == own else {}
        return Subject(own[0], *make_over(own[0], None, {**kept, **where.options}))
    if run and run.levels and not given:
        return Subject(run.levels, *made_from_levels(run.levels, {**trained, **where.options}))

    inherited = {name: value for name, value in trained.items() if name in OPTION_NAMES}
    options, fields = split_options({**inherited, **where.options})
    if fields and not where.ids:
        raise ValueError(f"these worlds are already chosen, so {', '.join(fields)} cannot apply")
    if where.split:
        split = load_split(where.split)
    elif where.bank:
        split = split_of_bank(where.bank.stem, load_bank(where.bank))
    elif run and not given:
        worlds, heldout = worlds_of(run)
        if fingerprint_of_worlds(worlds) != trained_on:
            raise ValueError(
                f"the worlds of {run.bank or ', '.join(run.ids)} have changed since this run was "
                "trained, so those that it held out are unknown; restore them, or name worlds by "
                "ids, --bank or --split"
            )
        split = split_of_bank("held out", Bank(heldout or worlds))
    elif trained_on and not given:
        raise ValueError("this run was made from Python; name its worlds by ids, --bank or --split")
    else:
        ids = where.ids or [_SHOWCASE]
        split = split_of_bank(ids[0], build_bank(ids, where.seeds or [0], **fields))
    return Subject(split.name, *compile_env(split.bank, options), split)
