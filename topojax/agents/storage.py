"""A policy in a checkpoint. Its JSON describes the `network`, and its weights have a first axis
of runs."""

import importlib.resources
import os
from pathlib import Path
from typing import Literal

import flax.linen as nn
import jax
import msgspec
import numpy as np

from topojax import checks
from topojax.agents.guided.network import Navigator
from topojax.agents.networks import ActorCritic
from topojax.agents.policy import Policy
from topojax.core.specs import ArraySpec
from topojax.core.types import PyTree
from topojax.io.container import FormatError
from topojax.io.files import StrPath
from topojax.runs.checkpoint import Checkpoint, read_checkpoint, write_checkpoint

FILE_NAME = "checkpoint.topojax"
PRETRAINED = "pretrained"


class _Spec(msgspec.Struct):
    shape: tuple[int, ...]
    dtype: str
    low: object
    high: object
    magnitudes: bool = False

    def built(self) -> ArraySpec:
        return ArraySpec(**msgspec.structs.asdict(self))


class _Guided(msgspec.Struct):
    inputs: Literal[1]  # the version of what the network reads
    topology: bool


class _Network(msgspec.Struct):
    fields: list[tuple[str, _Spec]]
    action_spec: _Spec
    width: int
    depth: int
    recurrent: bool
    codes: tuple[int, ...] | None
    convolutional: bool = False
    guided: _Guided | None = None
    module: str | None = None  # the name of a user's class; its code is never stored


class _Holder(msgspec.Struct):
    network: _Network


def describe_network(network: ActorCritic) -> object:
    """The `network` of a checkpoint's JSON."""

    def plain(spec: ArraySpec) -> _Spec:
        return _Spec(spec.shape, spec.dtype.name, spec.low, spec.high, spec.magnitudes)

    module = network.module
    guided = _Guided(1, module.topology) if isinstance(module, Navigator) else None
    described = _Network(
        [(name, plain(spec)) for name, spec in network.fields],
        plain(network.action_spec),
        network.width,
        network.depth,
        network.recurrent,
        network.codes,
        network.convolutional,
        guided=guided,
        module=None if guided or module is None else type(module).__name__,
    )
    return msgspec.to_builtins(described)


def saved_codes(saved: Checkpoint) -> tuple[int, ...] | None:
    """The codes that its network has an input plane for."""
    return msgspec.convert(saved.meta, _Holder).network.codes


def saved_network(saved: Checkpoint, module: nn.Module | None = None) -> ActorCritic:
    try:
        found = msgspec.convert(saved.meta, _Holder).network
        fields = tuple((name, spec.built()) for name, spec in found.fields)
        actions = found.action_spec.built()
    except (msgspec.ValidationError, TypeError) as error:
        raise FormatError(f"{saved.path} holds no policy, or is damaged ({error})") from error
    if found.module and module is None:
        raise ValueError(
            f"{saved.path} holds the weights of your own network, whose code it cannot keep; call "
            f"load_policy(path, network={found.module}(...))"
        )
    if found.guided:
        module = Navigator(found.width, found.depth, found.guided.topology)
    shape = found.width, found.depth, found.recurrent, found.codes, found.convolutional
    return ActorCritic(fields, actions, *shape, module)


def save_policy(path: StrPath, policy: Policy) -> None:
    """Write a checkpoint that holds the policy alone."""
    weights = jax.tree.map(lambda leaf: np.asarray(leaf)[None], policy.weights)
    write_checkpoint(path, {"weights": weights}, {"network": describe_network(policy.network)})


def policy_file(path: StrPath) -> Path:
    """The checkpoint that a file, a run's folder or "pretrained" stands for."""
    if os.fspath(path) == PRETRAINED and not os.path.exists(path):
        return Path(str(importlib.resources.files("topojax.agents.guided") / "pretrained.topojax"))
    file = Path(path, FILE_NAME) if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise FileNotFoundError(
            f"there is no policy at {file}; give the folder of topojax train or of a guided "
            f"transfer, a checkpoint, or {PRETRAINED!r}"
        )
    return file


def load_policy(path: StrPath, run: int = 0, *, network: nn.Module | None = None) -> Policy:
    """Read a trained policy.

    Args:
        path: a run's folder, or its checkpoint. "pretrained" is the guided policy that comes with
            the package, unless there is a file or a folder of that name.
        run: which of the run's seeds, counted from 0.
        network: the Flax module of your own that the run trained, if it did.

    Returns:
        The policy, for `evaluate` or to `act` with.
    """
    saved = read_checkpoint(policy_file(path))
    return policy_in(saved, saved_network(saved, network), run)


def policy_in(saved: Checkpoint, network: ActorCritic, run: int) -> Policy:
    runs = next((len(a) for name, a in saved.leaves.items() if name.startswith("weights/")), 1)
    run = checks.integer("run", run, 0, runs - 1)
    like: PyTree = jax.eval_shape(
        lambda: jax.vmap(network.start)(jax.random.split(jax.random.key(0), runs))
    )
    weights = jax.tree.map(lambda leaf: leaf[run], saved.tree(like, "weights/"))
    return Policy(network, jax.device_put(weights))
