"""PPO's hyperparameters."""

import dataclasses
import math

import jax
import jax.numpy as jnp
import numpy as np

from topojax import checks
from topojax.core.static import Static

_COUNTS = ("lanes", "rollout", "epochs", "minibatches", "width", "depth")
_FRACTIONS = ("discount", "gae_lambda")
_POSITIVE = ("learning_rate", "clip", "max_grad_norm", "reward_scale")
_WEIGHTS = ("entropy_weight", "value_weight")
REAL_FIELDS = _FRACTIONS + _POSITIVE + _WEIGHTS  # those that may be traced


@dataclasses.dataclass(frozen=True)
class PPOConfig(Static):
    """PPO's hyperparameters. The defaults suit sparse rewards in small gridworlds, on a CPU.

    The fields from `learning_rate` on may be traced scalars, so that `jax.vmap` can map over them.
    The range of a traced value cannot be checked.

    Attributes:
        steps: environment steps in all, rounded up to whole iterations of `lanes × rollout`.
        lanes: episodes that run at once, over all devices.
        rollout: the steps of each lane in an iteration, and how far back a gradient reaches.
        epochs: passes over each rollout. A fresh step costs less than a second look at an old one.
        minibatches: in each epoch. It must divide `rollout`, or a recurrent network's lanes.
        network: "mlp"; "gru", whose last hidden layer is a GRU; or "conv", which first convolves
            every part of the observation that has two or more axes.
        width: the units of a hidden layer.
        depth: the hidden layers, which the policy and the value share.
        learning_rate: Adam's at the start. It falls linearly to zero.
        discount: of future rewards.
        gae_lambda: of generalised advantage estimation.
        clip: of the ratio of new to old probabilities.
        entropy_weight: of the bonus for an undecided policy.
        value_weight: of the value's loss.
        max_grad_norm: to which a gradient is shortened.
        reward_scale: multiplies rewards for learning, not in reports.
    """

    steps: int = 4_000_000
    lanes: int = 256
    rollout: int = 32
    epochs: int = 1
    minibatches: int = 8
    network: str = "mlp"
    width: int = 64
    depth: int = 2
    learning_rate: float = 3e-3
    discount: float = 0.97
    gae_lambda: float = 0.8
    clip: float = 0.2
    entropy_weight: float = 0.03
    value_weight: float = 0.5
    max_grad_norm: float = 0.5
    reward_scale: float = 1.0

    def __post_init__(self) -> None:
        def settle(name: str, value: object) -> None:
            object.__setattr__(self, name, value)

        for name, value in vars(self).items():
            if isinstance(value, jax.core.Tracer) and name not in REAL_FIELDS:
                raise ValueError(f"{name} must be an integer, and not traced: it sets a shape")
        whole = isinstance(self.steps, float) and self.steps % 1 == 0  # as in 1e7
        settle("steps", checks.integer("steps", int(self.steps) if whole else self.steps, 1))
        settle("network", checks.choice("network", self.network, ("mlp", "gru", "conv")))
        for name in _COUNTS:
            settle(name, checks.integer(name, getattr(self, name), 1, 2**24))
        for name in REAL_FIELDS:
            settle(name, real_field(name, getattr(self, name)))
        cut = "lanes" if self.recurrent else "rollout"
        if getattr(self, cut) % self.minibatches:
            raise ValueError(
                f"with network={self.network!r}, {cut} must be a multiple of minibatches, got "
                f"{cut}={getattr(self, cut)} and minibatches={self.minibatches}"
            )
        if self.updates >= 2**31:
            raise ValueError(
                f"steps={self.steps:,} would take over 2**31 updates; use fewer steps or more lanes"
            )

    @property
    def recurrent(self) -> bool:
        """Whether the network is the GRU."""
        return self.network == "gru"

    @property
    def batch(self) -> int:
        """The environment steps of one iteration."""
        return self.lanes * self.rollout

    @property
    def iterations(self) -> int:
        """The rollouts of a whole run."""
        return -(-self.steps // self.batch)

    @property
    def updates(self) -> int:
        """The gradient steps of a whole run."""
        return self.iterations * self.epochs * self.minibatches


def real_field(name: str, value: object) -> float | jax.Array:
    """A hyperparameter as a checked float or, if it is traced, as a float32 scalar."""
    if isinstance(value, jax.core.Tracer):
        if value.shape or not jnp.isdtype(value.dtype, ("real floating", "integral")):
            raise ValueError(
                f"{name} must be one real number, got {value.dtype}{list(value.shape)}; "
                "map over several with jax.vmap"
            )
        return jnp.asarray(value, jnp.float32)
    if isinstance(value, np.ndarray | jax.Array) and not value.shape:
        value = value.item()
    if name in _FRACTIONS:
        return checks.probability(name, value)
    positive = name in _POSITIVE
    if not (checks.is_real(value) and 0 <= value < math.inf) or (positive and not value):
        kind = "a positive number" if positive else "a number of at least 0"
        raise ValueError(f"{name} must be {kind}, got {value!r}")
    return float(value)
