"""The left/right retina of Risi and Stanley (2012), as gymnasium-retinatask defines it."""

from topojax.tasks.retina.patterns import RetinaPatterns
from topojax.tasks.retina.population import Scores, score_outputs, score_population

__all__ = ["RetinaPatterns", "Scores", "score_outputs", "score_population"]
