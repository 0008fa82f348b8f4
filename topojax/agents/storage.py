"""A policy in a checkpoint: JSON describes its `network`, and its weights have an axis of runs."""

import dataclasses
import importlib.resources
import os
from collections.abc import Iterator
from pathlib import Path

import flax.linen as nn
import jax
import msgspec
import numpy as np

from topojax import checks
from topojax.agents.networks import ActorCritic
from topojax.agents.policy import Policy
from topojax.core.specs import ArraySpec
from topojax.io.container import FormatError
from topojax.io.files import StrPath
from topojax.runs.checkpoint import Checkpoint, read_checkpoint, write_checkpoint

FILE_NAME = "checkpoint.topojax"
PRETRAINED, SEARCHER = "pretrained", "searcher"
SHIPPED = {PRETRAINED: "topojax.agents.guided", SEARCHER: "topojax.agents.searcher"}  # its package


class _Spec(msgspec.Struct):
    shape: tuple[int, ...]
    dtype: str
    low: object
    high: object
    magnitudes: bool = False

    def built(self) -> ArraySpec:
        return ArraySpec(**msgspec.structs.asdict(self))


class _Network(msgspec.Struct):
    fields: list[tuple[str, _Spec]]
    action_spec: _Spec
    width: int
    depth: int
    recurrent: bool
    codes: tuple[int, ...] | None
    convolutional: bool = False
    module: str | None = None  # the name of its class; code is never stored
    module_home: str | None = None  # the `__module__` of that class
    module_fields: dict[str, object] | None = None  # None if JSON cannot hold them
    guided: dict[str, int | bool] | None = None  # format 2 has this in place of those three


class _Holder(msgspec.Struct):
    network: _Network


def describe_network(network: ActorCritic) -> object:
    """The `network` of a checkpoint's JSON."""

    def plain(spec: ArraySpec) -> _Spec:
        return _Spec(spec.shape, spec.dtype.name, spec.low, spec.high, spec.magnitudes)

    described = _Network(
        [(name, plain(spec)) for name, spec in network.fields],
        plain(network.action_spec),
        network.width,
        network.depth,
        network.recurrent,
        network.codes,
        network.convolutional,
    )
    if (module := network.module) is not None:
        described.module, described.module_home = type(module).__name__, type(module).__module__
        described.module_fields = _plain_fields(module)
    return msgspec.to_builtins(described)


def saved_codes(saved: Checkpoint) -> tuple[int, ...] | None:
    """The codes that its network has an input plane for."""
    return _described(saved).codes


def saved_module(saved: Checkpoint) -> nn.Module | None:
    """Its Flax module, made anew from a class that has been imported. No file imports anything."""
    found = _described(saved)
    if found.module is None:
        return None
    named = [kind for kind in _subclasses(nn.Module) if kind.__name__ == found.module]
    # A script's classes were of `__main__` when it ran, and are of its file's name when imported.
    kinds = [kind for kind in named if kind.__module__ == found.module_home] or [
        kind for kind in named if not kind.__module__.startswith(("topojax.", "flax."))
    ]
    if not kinds or found.module_fields is None:
        hint = "" if kinds else "import its class (in a command, with --import MODULE), or "
        raise _needs_network(saved, hint)
    fields = found.module_fields.items()
    return kinds[-1](**{k: tuple(v) if isinstance(v, list) else v for k, v in fields})


def save_policy(path: StrPath, policy: Policy) -> None:
    """Write a checkpoint that holds the policy alone."""
    weights = jax.tree.map(lambda leaf: np.asarray(leaf)[None], policy.weights)
    write_checkpoint(path, {"weights": weights}, {"network": describe_network(policy.network)})


def shipped_file(name: str) -> Path:
    return Path(str(importlib.resources.files(SHIPPED[name]) / f"{name}.topojax"))


def policy_file(path: StrPath) -> Path:
    """The checkpoint that a file, a run's folder or the name of a shipped policy stands for."""
    file = Path(path, FILE_NAME) if Path(path).is_dir() else Path(path)
    if not file.is_file() and (name := os.fspath(path)) in SHIPPED:
        return shipped_file(name)
    if not file.is_file():
        raise FileNotFoundError(
            f"there is no policy at {file}; give the folder of topojax train or of a guided "
            f"transfer, a checkpoint, {PRETRAINED!r} or {SEARCHER!r}"
        )
    return file


def load_policy(path: StrPath, run: int = 0, *, network: nn.Module | None = None) -> Policy:
    """Read a trained policy.

    Args:
        path: a run's folder, or its checkpoint. "pretrained" and "searcher" are the policies that
            come with the package, unless a checkpoint or a run of yours has that name.
        run: which of a training's runs, counted from 0.
        network: the Flax module of your own that the run trained, if it did.

    Returns:
        The policy, for `evaluate` or to `act` with.
    """
    saved = read_checkpoint(policy_file(path))
    built = _saved_network(saved, network)
    runs = next((len(a) for name, a in saved.leaves.items() if name.startswith("weights/")), 1)
    run = checks.integer("run", run, 0, runs - 1)
    like = jax.eval_shape(lambda: jax.vmap(built.start)(jax.random.split(jax.random.key(0), runs)))
    weights = jax.tree.map(lambda leaf: leaf[run], saved.tree(like, "weights/"))
    return Policy(built, jax.device_put(weights))


def _saved_network(saved: Checkpoint, module: nn.Module | None) -> ActorCritic:
    found = _described(saved)
    if found.module and module is None:
        if not (found.module_home or "").startswith("topojax."):
            raise _needs_network(saved)
        module = saved_module(saved)
    try:
        fields = tuple((name, spec.built()) for name, spec in found.fields)
        actions = found.action_spec.built()
    except TypeError as error:
        raise FormatError(f"{saved.path} is damaged ({error})") from error
    shape = found.width, found.depth, found.recurrent, found.codes, found.convolutional
    return ActorCritic(fields, actions, *shape, module)


def _described(saved: Checkpoint) -> _Network:
    try:
        found = msgspec.convert(saved.meta, _Holder).network
    except msgspec.ValidationError as error:
        raise FormatError(f"{saved.path} holds no policy, or is damaged ({error})") from error
    if found.guided:
        found.module, found.module_home = "Navigator", "topojax.agents.guided.network"
        found.module_fields = {"width": found.width, "depth": found.depth}
        found.module_fields["topology"] = found.guided.get("topology")
    return found


def _needs_network(saved: Checkpoint, hint: str = "") -> ValueError:
    return ValueError(
        f"{saved.path} holds the weights of your own network, whose code it cannot keep; {hint}"
        f"call load_policy(path, network={_described(saved).module}(...))"
    )


def _plain_fields(module: nn.Module) -> dict[str, object] | None:
    """All that JSON can hold, provided that any others, such as functions, have their defaults."""
    fields = {}
    for field in dataclasses.fields(module):
        if field.name in ("parent", "name") or not field.init:
            continue
        value = getattr(module, field.name)
        parts = value if isinstance(value, tuple | list) else [value]
        if all(type(part) in (bool, int, float, str, type(None)) for part in parts):
            fields[field.name] = value
        elif value is not field.default:
            return None
    return fields


def _subclasses(kind: type[nn.Module]) -> Iterator[type[nn.Module]]:
    for subclass in kind.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)
