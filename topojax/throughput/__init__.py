"""Measuring steps a second: random actions, auto-reset, every observation written out."""
