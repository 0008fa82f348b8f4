"""`train`, for any environment and network."""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import flax.linen as nn
import jax
import numpy as np

from topojax import checks
from topojax.agents import PPO, LearntBonus, Policy, PPOConfig, Rollout, visible_codes
from topojax.agents.config import REAL_FIELDS
from topojax.agents.curriculum import Curriculum, with_curriculum
from topojax.agents.update import ExtraLoss, Metrics
from topojax.core.environment import Environment
from topojax.core.static import replace
from topojax.core.types import ParamsT, StateT
from topojax.core.validation import as_environment, check_environment
from topojax.core.wrapper import with_autoreset
from topojax.env.params import Params
from topojax.io.files import StrPath
from topojax.runs.description import describe
from topojax.runs.guard import Record, plain
from topojax.training.heldout import Heldout
from topojax.training.run import Job, Run, RunOptions
from topojax.training.saving import opened, summary_file
from topojax.training.settings import checked_sweep, config_for_device, fixed_fields, labels_of
from topojax.training.summary import finish


class Trained(NamedTuple):
    """What `train` returns.

    Attributes:
        policy: the policy of the first run.
        policies: that of each run: the seeds of the first arm of a sweep, then those of the next.
        history: the metrics of `PPO.iterate` and your own, each `(iterations, runs)`. Those such as
            `heldout/success` are NaN where no score was taken.
        folder: where the checkpoint, `metrics.csv` and `learning_curve.png` are.
    """

    policy: Policy
    policies: list[Policy]
    history: dict[str, np.ndarray]
    folder: Path

    @property
    def summary(self) -> dict[str, object]:
        """The content of the folder's `summary.json`."""
        return json.loads(summary_file(self.folder).read_text())


def train(
    env: Environment[StateT, ParamsT],
    params: ParamsT,
    config: PPOConfig | None = None,
    *,
    out: StrPath | None = None,
    resume: bool = False,
    network: nn.Module | None = None,
    extra_loss: ExtraLoss | None = None,
    metrics: Callable[[Rollout], Metrics] | None = None,
    curriculum: Curriculum | None = None,
    bonus: LearntBonus | None = None,
    seed: int = 0,
    runs: int = 1,
    sweep: Mapping[str, Iterable[float]] | None = None,
    heldout: object = None,
    heldout_episodes: int = 1000,
    log: str | Iterable[str] = (),
    devices: int | None = None,
    checkpoint_seconds: float = 10,
    progress: bool = True,
    accept_code_change: bool = False,
) -> Trained:
    """Train PPO, with logs and checkpoints.

    Args:
        env: any environment, in any wrappers.
        params: its params.
        config: the hyperparameters. By default, those that suit the device.
        out: the run's folder; by default a new `runs/NAME-N`.
        resume: go on from the checkpoint in `out`, if there is one. Only `config.steps` may differ.
        network: your own Flax module; see the `module` of `PPO`.
        extra_loss: `extra_loss(minibatch)`, whose mean is added to PPO's loss.
        metrics: `metrics(rollout)` returns a dict of arrays, whose means are logged.
        curriculum: `Learnability()`, for a gridworld; or `Replay()`, for one made from a sampler.
        bonus: a `LearntBonus`, such as `RNDBonus()`, to add to the rewards that are learnt from.
        seed: of the weights and the lanes.
        runs: train this many seeds under one `vmap`.
        sweep: the values to try of real-valued fields of `PPOConfig`, which `config` leaves at
            their defaults. Each combination is an arm of `runs` seeds, under the same `vmap`.
        heldout: params of `env` in which to score the policies during training and at its end; or
            the `(env, params)` that `make` returns.
        heldout_episodes: of the score at the end.
        log: "tensorboard", "wandb" or both, beside `metrics.csv`.
        devices: how many to spread the lanes over; by default, all.
        checkpoint_seconds: the time between checkpoints.
        progress: show progress on standard error.
        accept_code_change: resume although your classes or functions have changed.

    Returns:
        The trained policies and the history.
    """
    options = RunOptions(log, devices, checkpoint_seconds, progress, accept_code_change)
    config = config_for_device({}, devices=devices) if config is None else config
    parts = {"extra_loss": extra_loss, "metrics": metrics, "bonus": bonus}
    algorithm = algorithm_for(env, params, config, curriculum, module=network, **parts)
    chosen = [name for name in REAL_FIELDS if getattr(config, name) != getattr(PPOConfig, name)]
    swept = checked_sweep(sweep or {}, chosen)
    labels, scoring = labels_of(seed, runs, swept), _heldout(env, params, heldout, heldout_episodes)
    shown = {"env": with_autoreset(env, "PPO"), "module": network, "curriculum": curriculum}
    settings = {
        **shown,
        "extra_loss": extra_loss is not None,
        "metrics": metrics is not None,
        "bonus": bonus and type(bonus).__name__,
        "seed": seed,
        "runs": runs,
        "sweep": swept,
        "ppo": fixed_fields(config, swept),
    }
    held = {"heldout": (scoring.env, scoring.params)} if scoring else {}
    identity = describe(**shown, **parts, **held, params=params)
    record = Record(plain(settings), identity, fingerprint_of(params))
    with opened(out, type(algorithm.env.unwrapped).__name__, resume) as folder:
        finish(run := Run(Job(algorithm, params, record, labels, scoring), folder, options))
    policies = run.policies()
    return Trained(policies[0], policies, run.history, folder)


def algorithm_for(
    env: Environment[StateT, ParamsT],
    params: ParamsT,
    config: PPOConfig,
    curriculum: Curriculum | None = None,
    **parts: object,
) -> PPO:
    """A checked `PPO` with the further fields `parts`, inside any curriculum."""
    if not isinstance(curriculum, Curriculum | None):
        raise ValueError(f"curriculum must be Learnability() or Replay(), got {curriculum!r:.60}")
    edited = curriculum is not None and curriculum._edits_levels
    ppo = replace(PPO(env, config, visible_codes(env, params, edited=edited)), **parts)
    check_environment(ppo.env, params)
    return with_curriculum(ppo, curriculum, params) if curriculum else ppo


def _heldout(env: Environment, params: object, given: object, episodes: int) -> Heldout | None:
    if given is None:
        return None
    if isinstance(given, tuple) and len(given) == 2 and hasattr(given[0], "reset"):
        env, given = given
    elif type(given) is not type(params):
        raise ValueError(f"heldout must be params, or (env, params), got {given!r:.60}")
    check_environment(env := as_environment(env), given)
    return Heldout(env, given, checks.integer("heldout_episodes", episodes, 1, 2**24))


def fingerprint_of(params: object) -> str:
    """A digest of any params. A bank's goes by its worlds, whose tables may change in a release."""
    if isinstance(params, Params):
        params = params.tables and params.tables.tag, params.sampler, params.p_slip
    digest = hashlib.sha256()
    for leaf in jax.tree.leaves(params):
        digest.update(np.asarray(leaf).tobytes())
    return digest.hexdigest()
