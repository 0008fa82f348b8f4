"""One call that trains, logs, checkpoints and resumes."""

from topojax.agents.learnability import Learnability
from topojax.agents.replay import Replay
from topojax.training.trainer import Trained, train

__all__ = ["Learnability", "Replay", "Trained", "train"]
