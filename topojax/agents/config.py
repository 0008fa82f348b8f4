"""PPO's hyperparameters."""

import dataclasses
import math
import numbers

from topojax import checks

_COUNTS = ("lanes", "rollout", "epochs", "minibatches", "width", "depth")
_FRACTIONS = ("discount", "gae_lambda")
_POSITIVE = ("learning_rate", "clip", "max_grad_norm", "reward_scale")
_WEIGHTS = ("entropy_weight", "value_weight")


@dataclasses.dataclass(frozen=True)
class PPOConfig:
    """The defaults suit sparse rewards in small gridworlds, on a CPU."""

    steps: int = 4_000_000  # environment steps in all, rounded up to whole iterations
    lanes: int = 256  # over all devices
    rollout: int = 32  # steps of each lane in an iteration
    epochs: int = 1  # a fresh step costs less than a second look at an old one
    minibatches: int = 8
    network: str = "mlp"  # or "gru"
    width: int = 64
    depth: int = 2
    learning_rate: float = 3e-3  # falls linearly to zero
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

        whole = isinstance(self.steps, float) and self.steps % 1 == 0  # as in 1e7
        settle("steps", checks.integer("steps", int(self.steps) if whole else self.steps, 1))
        settle("network", checks.choice("network", self.network, ("mlp", "gru")))
        for name in _COUNTS:
            settle(name, checks.integer(name, getattr(self, name), 1, 2**24))
        for name in _FRACTIONS:
            settle(name, checks.probability(name, getattr(self, name)))
        for name in _POSITIVE + _WEIGHTS:
            settle(name, _magnitude(name, getattr(self, name), may_be_zero=name in _WEIGHTS))
        cut = "lanes" if self.recurrent else "rollout"
        if getattr(self, cut) % self.minibatches:
            raise ValueError(
                f"with network={self.network!r}, {cut} must be a multiple of minibatches, got "
                f"{cut}={getattr(self, cut)} and minibatches={self.minibatches}"
            )
        if self.iterations * self.epochs * self.minibatches >= 2**31:
            raise ValueError(
                f"steps={self.steps:,} would take over 2**31 updates; use fewer steps or more lanes"
            )

    @property
    def recurrent(self) -> bool:
        return self.network == "gru"

    @property
    def batch(self) -> int:
        """The environment steps of one iteration."""
        return self.lanes * self.rollout

    @property
    def iterations(self) -> int:
        return -(-self.steps // self.batch)


def _magnitude(name: str, value: object, may_be_zero: bool) -> float:
    number = float(value) if isinstance(value, numbers.Real) else math.nan
    if isinstance(value, bool) or not 0 <= number < math.inf or not (number or may_be_zero):
        kind = "a number of at least 0" if may_be_zero else "a positive number"
        raise ValueError(f"{name} must be {kind}, got {value!r}")
    return number
