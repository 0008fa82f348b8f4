"""Whatever is given as an agent: how it is played, and what `run.json` calls it."""

import dataclasses
import inspect
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple, TypeAlias

import msgspec
import numpy as np

from topojax import checks
from topojax.agents.explorers import METHODS, Method
from topojax.agents.guided.method import Guided
from topojax.agents.guided.network import Navigator
from topojax.agents.policy import Policy
from topojax.agents.searcher.method import Searcher
from topojax.agents.searcher.network import SearchNetwork
from topojax.agents.storage import (
    FILE_NAME,
    PRETRAINED,
    SEARCHER,
    SHIPPED,
    load_policy,
    policy_file,
    saved_module,
    shipped_file,
)
from topojax.core import static
from topojax.env.options import OPTION_NAMES
from topojax.evaluation.agents import (
    AgentFunction,
    BaseAgent,
    FunctionAgent,
    HostAgent,
    MethodAgent,
    OptimalAgent,
    PolicyAgent,
    ScriptedAgent,
    SearcherAgent,
)
from topojax.evaluation.conversations import TextAgent, TextFunction, is_text_function
from topojax.evaluation.results import RESULTS
from topojax.io.files import StrPath
from topojax.runs.checkpoint import read_checkpoint
from topojax.runs.description import SAME_AS, describe, drop_stale_programs
from topojax.runs.function_settings import settings_read_by
from topojax.runs.guard import plain
from topojax.runs.identity import Identity
from topojax.runs.leaves import named_leaves
from topojax.runs.source import digests_of
from topojax.training.settings import Settings, labels_of, settle
from topojax.training.trainer import fingerprint_of

EXPLORE_METHODS: dict[str, Method] = METHODS | {SEARCHER: Searcher()}
TRANSFER_METHODS: dict[str, Method] = EXPLORE_METHODS | {"guided": Guided()}
BUILT_IN = (*TRANSFER_METHODS, PRETRAINED, "optimal", "scripted")


class NamedAgent(NamedTuple):
    agent: BaseAgent
    name: str  # the `method` of `run.json`
    fields: Mapping[str, object] = {}
    run: Settings | None = None  # of the `topojax train` that made it
    trained_on: str | None = None  # the fingerprint of its worlds; a policy saved alone has none

    def options(self, given: Mapping[str, object]) -> dict[str, object]:
        """Those of a gridworld's `make` that it needs or was trained with, under those `given`."""
        own: Mapping[str, object] = {}
        if self.run:
            own = {name: value for name, value in self.run.options.items() if name in OPTION_NAMES}
        elif isinstance(self.agent, OptimalAgent):
            own = {"privileged": True}
        elif isinstance(self.agent, TextAgent):
            own = {"obs_mode": "local"}
        elif isinstance(self.agent, PolicyAgent) and "observation_fn" not in given:
            own = _implied_options(self.agent.policy)
        return {**own, **given}

    def identity(self, **things: object) -> Identity:
        """A function goes by its source alone, since what it reads may change as it plays."""
        agent = self.agent
        if isinstance(agent, MethodAgent):
            things["method"] = agent.method
        elif isinstance(agent, PolicyAgent):
            own = {k: v for k, v in vars(agent.policy).items() if k not in ("network", "weights")}
            things |= {"network": agent.policy.network.module, "policy": (type(agent.policy), own)}
        identity = describe(**things)
        if isinstance(agent, HostAgent):
            inner = getattr(agent.function, "func", agent.function)  # of a `functools.partial`
            inner = inner if inspect.isroutine(inner) else type(inner).__call__
            if inspect.isfunction(inner := inspect.unwrap(getattr(inner, "__func__", inner))):
                identity.code["agent"] = digests_of(inner)
        if isinstance(agent, TextAgent):
            identity.code |= settings_read_by(agent.function)
        return identity

    def may_be_mended(self, out: StrPath) -> bool:
        """Whether its code may differ from the run's: it is a function that left it unfinished."""
        return isinstance(self.agent, HostAgent) and not Path(out, RESULTS).exists()


AnyAgent: TypeAlias = Policy | Method | AgentFunction | TextFunction | StrPath | NamedAgent


def named_agent(given: AnyAgent, out: StrPath | None = None, run: int = 0) -> NamedAgent:
    """A saved policy wins over a built-in of its name. A lambda takes the name of `out`."""
    if isinstance(given, NamedAgent):
        return given
    if isinstance(given, Policy):
        module = given.network.module
        name = "policy" if module is None else type(module).__name__
        name = {Navigator: "guided", SearchNetwork: SEARCHER}.get(type(module), name)
        return _of_policy(given, name if type(given) is Policy else type(given).__name__)
    if isinstance(given, str | os.PathLike):
        path = Path(given)
        if given in SHIPPED or (path / FILE_NAME).is_file() or given not in BUILT_IN:
            return _of_file(given, run)
        if given in ("optimal", "scripted"):
            return NamedAgent(OptimalAgent() if given == "optimal" else ScriptedAgent(), str(given))
    if isinstance(given, Method | str | type):
        return _of_method(method_of(given, TRANSFER_METHODS))
    if not callable(given):
        raise ValueError(
            "an agent is a Policy, a Method, a built-in's name, a run's folder, a function "
            f"agent(obs, first) or a function agent(conversations), got {given!r:.60}"
        )
    function: Callable = given
    agent = TextAgent(function) if is_text_function(function) else FunctionAgent(function)
    name = Path(out).resolve().name if out and agent.name == "<lambda>" else agent.name
    return NamedAgent(agent, name)


def method_of(
    method: object, known: Mapping[str, Method], fields: Mapping[str, object] = {}
) -> Method:
    """The method of that name, or the one given; with other `fields`."""
    if isinstance(method, type):
        raise ValueError(f"the method must be an instance; write {method.__name__}()")
    if isinstance(method, str) and method not in known and Path(method, FILE_NAME).is_file():
        raise ValueError(
            f"{method} holds a trained policy, which is no method and has no fields to set; "
            "give it to eval, or to transfer without --set"
        )
    found = method if isinstance(method, Method) else known[checks.choice("method", method, known)]
    for name in fields:
        checks.choice("field of the method", name, (f.name for f in dataclasses.fields(found)))
    found = static.replace(found, **fields) if fields else static.up_to_date(found)
    drop_stale_programs(found)
    return found


def _of_method(method: Method) -> NamedAgent:
    names = {type(known): name for name, known in TRANSFER_METHODS.items()}
    name = names.get(type(method), type(method).__name__)
    fields = dataclasses.asdict(method)
    for field in dataclasses.fields(method):
        if field.metadata.get("optional") and fields.pop(field.name) != field.default:
            fields[field.name] = getattr(method, field.name)  # a bonus goes by its repr
    if isinstance(method, Searcher):
        fields |= _of_file(shipped_file(SEARCHER), 0).fields
        return NamedAgent(SearcherAgent(method), name, plain(fields))
    return NamedAgent(MethodAgent(method), name, plain(fields))


def _of_policy(policy: Policy, name: str) -> NamedAgent:
    for path, weight in named_leaves(policy.weights).items():
        if not np.isfinite(weight).all():
            raise ValueError(f"the policy's weight {path} is not finite; did its training diverge?")
    fields = {"weights": fingerprint_of(policy.weights)[:12]}
    return NamedAgent(PolicyAgent(policy), name, fields)


def _of_file(source: StrPath, run: int) -> NamedAgent:
    if source not in SHIPPED and not os.path.exists(source):
        unknown = checks.unknown("agent", os.fspath(source), BUILT_IN)
        raise ValueError(f"there is no policy at {source}, and it is an {unknown}")
    saved = read_checkpoint(policy_file(source))
    policy, meta = load_policy(source, run, network=saved_module(saved)), plain(saved.meta)
    _require_same_network(source, policy, msgspec.convert(meta.get("identity", {}), Identity))
    stored, trained_on = meta.get("settings"), meta.get("fingerprint")
    settings = stored if isinstance(stored, dict) else {}
    named = _of_policy(policy, Path(source).resolve().stem)
    sweep = settings.get("sweep")
    arm = labels_of(0, settings["runs"], sweep)[run] if sweep else {}
    return named._replace(
        fields={name: value for name, value in arm.items() if name != "seed"} | dict(named.fields),
        run=settle({}, settings) if "ids" in settings else None,
        trained_on=str(trained_on) if trained_on else None,
    )


def _require_same_network(source: StrPath, policy: Policy, trained: Identity) -> None:
    """Its class is found by name, and may have been edited since."""
    changed = describe(module=policy.network.module).other_code(trained)
    if changed := [name for name in changed if not trained.code[name][0].startswith(SAME_AS)]:
        raise ValueError(
            f"{source} was trained with other code: {changed[0]} changed. Restore it; or, if the "
            "edit changes no result, score load_policy(folder, network=...) in place of the folder"
        )


def _implied_options(policy: Policy) -> dict[str, object]:
    """Those that give the shapes of its observations and its number of actions."""
    shapes = {name: spec.shape for name, spec in policy.network.fields}
    view, options = shapes.get("patch") or shapes.get("", ()), dict[str, object]()
    if policy.network.action_spec.choices == 4:
        options["actions"] = "fourway"
    if len(view) == 2 and view[0] == view[1]:
        mode = "dict" if "patch" in shapes else "local"
        options |= {"obs_mode": mode, "view_radius": view[0] // 2}
    elif len(view) in (1, 3):
        options["obs_mode"] = "vector" if len(view) == 1 else "global" if view[0] == 2 else "rgb"
    return options
