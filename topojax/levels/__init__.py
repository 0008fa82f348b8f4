"""Worlds that live on the device: generated, edited and certified inside `jax.jit`."""

from topojax.levels.catalogue import sampler
from topojax.levels.conversion import from_world, to_world
from topojax.levels.level import Level
from topojax.levels.mutation import mutate
from topojax.levels.proof import Proof, certify
from topojax.levels.samplers import Sampler, mixture, twins

__all__ = [
    "Level",
    "Proof",
    "Sampler",
    "certify",
    "from_world",
    "mixture",
    "mutate",
    "sampler",
    "to_world",
    "twins",
]
