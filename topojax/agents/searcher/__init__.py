"""The searcher: a map of what it has seen, a network that reads it, and a planner."""
