"""Environments that ask about the topology of the level, and pay for the right answer."""

from topojax.questions.actions import FIRST_ANSWER, PUT_MARKER
from topojax.questions.holes import HowManyHoles
from topojax.questions.marker import MARKER, MIRRORED_MARKER
from topojax.questions.question import Question
from topojax.questions.solver import Solver
from topojax.questions.surface import WhichSurface

__all__ = [
    "FIRST_ANSWER",
    "MARKER",
    "MIRRORED_MARKER",
    "PUT_MARKER",
    "HowManyHoles",
    "Question",
    "Solver",
    "WhichSurface",
]
