"""Environments in words: the prompts that a language model gets, and the reading of its replies."""
