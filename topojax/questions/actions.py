"""The actions that a question adds to the three moves."""

from topojax.env.actions import EgocentricAction

PUT_MARKER = len(EgocentricAction)
"""3: the action that puts the marker on the agent's cell, from wherever it was."""
FIRST_ANSWER = PUT_MARKER + 1
"""4: the action `FIRST_ANSWER + k` gives answer k."""
