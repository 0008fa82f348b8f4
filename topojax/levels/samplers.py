"""What a sampler is; and the samplers that are made from a function, and from other samplers."""

import abc
import dataclasses
import functools
import operator
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np

from topojax import checks
from topojax.core import stream
from topojax.core.inputs import is_traced
from topojax.core.loops import one_lane_at_a_time
from topojax.core.types import Array, Flag, Key, TreeT
from topojax.core.varying import vary_as
from topojax.core.weights import draw_weighted, read_weights, tickets_of
from topojax.levels.boards import shape_of
from topojax.levels.cell_types import TypeBoards
from topojax.levels.draws import Draws
from topojax.levels.level import SURFACES, Level
from topojax.levels.proof import is_solvable
from topojax.levels.spec import LevelSpec
from topojax.levels.tables import Candidate
from topojax.levels.validity import read_level, typed_level
from topojax.worlds.codes import Seen

Count = int | Sequence[int] | Array  # one number, or the lowest and the highest
STATIC = {"static": True}


class Sampler(abc.ABC):
    """A function from a key to a `Level`. Get one from `sampler` or `mixture`.

    It is a pytree whose counts are arrays, so a jitted function that takes it as an argument does
    not compile again when they change. That of one family has them in `counts`, each `(2,)` int32:
    its lowest and its highest value.
    """

    spec: LevelSpec

    def __init_subclass__(cls) -> None:
        if not cls.__module__.startswith("topojax.levels."):
            raise TypeError(
                f"{cls.__name__} need not derive from Sampler; pass levels.sampler any function, "
                "or any object that can be called, from a key to a Level"
            )

    @property
    def extent(self) -> tuple[int, int]:
        """The largest `(w, h)` of its levels."""
        return self.spec.extent

    @property
    def valid(self) -> Flag:
        """`()` bool: every count is in range. Only a traced one can fail to be."""
        return True

    def __call__(self, key: Key, **counts: Count) -> Level:
        """Generate one level.

        Args:
            key: a PRNG key. Equal keys give equal levels.
            **counts: counts for this level alone, as `replace` takes them.

        Returns:
            A solvable `Level`. If a traced count is out of range, or if a function of your own has
            given a broken or unsolvable level, `surface` is -1, which `reset` and `certify` flag.
        """
        sampler = self.replace(**counts)
        drawn = sampler._clipped()._draw(key)
        level, valid = drawn.level, drawn.valid & sampler.valid
        valid &= not drawn.needs_route or is_solvable(level)
        return level._replace(surface=jnp.where(valid, level.surface, -1))

    def replace(self, **counts: Count) -> "Sampler":
        """This sampler with other counts. It works inside `jax.jit`.

        Args:
            **counts: each an integer, `()`; or `(lowest, highest)`, `(2,)`, to draw one for every
                level. A mixture takes `weights` instead. Out of range, a concrete value raises. A
                traced one sets `invalid_input` wherever the sampler or its levels are played or
                certified.

        Returns:
            A sampler of the same structure.
        """
        if counts:
            raise ValueError(
                f"a sampler made from a function has no counts, got {', '.join(counts)}"
            )
        return self

    @property
    def _functions(self) -> tuple[Callable[[Key], Level], ...]:
        """The user's, whose levels may be broken."""
        return ()

    @property
    def _has_short_routes(self) -> bool:
        """Its levels are solvable, and few routes are much longer than a width and a height."""
        return False

    @property
    def _is_often_renewed(self) -> bool:
        """Its levels are cheap, and most lanes of a batch may need a new one at the same step."""
        return False

    def _clipped(self) -> "Sampler":
        """With its counts in range. An environment plays such levels, and flags the sampler."""
        return self

    @abc.abstractmethod
    def _draw(self, key: Key) -> Candidate:
        """A level of a sampler that has been clipped, which is done once for all the lanes."""

    def _on_square(self) -> "Sampler":
        """With no seams under its levels, as far as it has a say."""
        return self

    @abc.abstractmethod
    def _codes(self, surely: bool, edited: bool) -> set[int]:
        """What a wide view can show besides floor and the goal; `surely`, with no count raised."""


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class FunctionSampler(Sampler):
    """The user's function, whose every level is checked."""

    function: Callable[[Key], Level] = dataclasses.field(metadata=STATIC)
    spec: LevelSpec = dataclasses.field(metadata=STATIC)

    @classmethod
    def of(cls, function: Callable[[Key], Level]) -> "FunctionSampler":
        def traced() -> tuple[list[np.ndarray], Level]:
            trace = jax.make_jaxpr(
                lambda: typed_level(function(jax.random.key(0))), return_shape=True
            )
            program, level = trace()
            return [each for each in program.consts if isinstance(each, np.ndarray)], level

        (constants, level), (again, _) = traced(), traced()
        if not all(map(functools.partial(np.array_equal, equal_nan=True), constants, again)):
            raise ValueError(
                "this function gives other levels for the same key, and under jit it would give "
                "one level for ever; take all its chance from the key, with jax.random"
            )
        # A new object, so that no program is reused that was compiled before a global was changed.
        return cls(functools.partial(function), LevelSpec.of(level))

    def __call__(self, key: Key, **counts: Count) -> Level:
        if not is_traced(level := super().__call__(key, **counts)) and level.surface < 0:
            read_level(self.function(key))  # it raises with the cause, unless that is this one
            raise ValueError("the sampler's function gave a level with no route to its goal")
        return level

    @property
    def _functions(self) -> tuple[Callable[[Key], Level], ...]:
        return (self.function,)

    def _draw(self, key: Key) -> Candidate:
        level, valid = read_level(self.function(key), self.spec, raises=False)
        return Candidate.given(level, valid, self.spec)._replace(needs_route=True)

    def _codes(self, surely: bool, edited: bool) -> set[int]:
        codes = {Seen.WALL, Seen.HOLE, Seen.DOOR, Seen.OUTSIDE, Seen.UNSEEN, Seen.HAZARD}
        return set() if surely else codes | ({Seen.WORMHOLE} if self.spec.wormholes else set())


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Mixture(Sampler):
    """Each level comes from one of the `parts`."""

    parts: tuple[Sampler, ...]
    weights: Array  # (parts,) float32
    spec: LevelSpec = dataclasses.field(metadata=STATIC)

    @property
    def valid(self) -> Flag:
        flags = (part.valid for part in self.parts)
        return functools.reduce(operator.and_, flags, tickets_of(self.weights)[1])

    def replace(self, **counts: Count) -> "Mixture":
        for name in counts:
            checks.choice("field of a mixture", name, ["weights"])
        weights = counts.get("weights", self.weights)
        return dataclasses.replace(self, weights=read_weights("weights", weights, len(self.parts)))

    def _clipped(self) -> "Mixture":
        return dataclasses.replace(self, parts=tuple(part._clipped() for part in self.parts))

    @property
    def _functions(self) -> tuple[Callable[[Key], Level], ...]:
        return tuple(function for part in self.parts for function in part._functions)

    def _draw(self, key: Key) -> Candidate:
        draws = Draws(key)
        chosen = draw_weighted(draws.bits(), tickets_of(self.weights)[0])
        noise = draws.bits(2)
        draw_from = traced_once(Mixture._draw_from, self)
        level, types, valid = one_lane_at_a_time(draw_from)(self, chosen, noise)
        needs_route = bool(self._functions)
        return Candidate(level, level.geometry, types, valid, not needs_route, needs_route)

    def _draw_from(self, chosen: jax.Array, noise: jax.Array) -> tuple[Level, TypeBoards, Flag]:
        def from_part(part: Sampler) -> tuple[Level, TypeBoards, Flag]:
            drawn = part._draw(stream.wrap_key(noise))
            shapes = zip(shape_of(self.extent), shape_of(part.extent), strict=True)
            beyond = [(0, most - own) for most, own in shapes]
            types = TypeBoards(*(jnp.pad(board, beyond) for board in drawn.types))
            return vary_as((self.spec.fitted(drawn.level), types, jnp.asarray(drawn.valid)), noise)

        return jax.lax.switch(chosen, [functools.partial(from_part, part) for part in self.parts])

    def _on_square(self) -> "Mixture":
        return dataclasses.replace(self, parts=tuple(part._on_square() for part in self.parts))

    def _codes(self, surely: bool, edited: bool) -> set[int]:
        weighed = zip(self.parts, np.asarray(self.weights) if surely else self.parts, strict=True)
        return set[int]().union(*(part._codes(surely, edited) for part, kept in weighed if kept))


def traced_once(
    function: Callable[..., TreeT], sampler: Sampler, *static: int
) -> Callable[..., TreeT]:
    """`function` under `jit`, to save tracing it again; unless a user's globals could go stale."""
    return function if sampler._functions else jax.jit(function, static_argnums=static)


def as_sampler(given: object) -> Sampler:
    if isinstance(given, Sampler):
        return given
    if not callable(given):
        raise ValueError(
            f"expected a sampler, or a function from a key to a Level, got {given!r:.60}"
        )
    return FunctionSampler.of(given)


def mixture(
    samplers: Sequence[Sampler | Callable[[Key], Level]], weights: Sequence[float] | None = None
) -> Sampler:
    """Make a sampler that draws each level from one of several. Their sizes may differ.

    Args:
        samplers: samplers, or functions from a key to a `Level`. Their levels must have the same
            kind of `extras`, or none.
        weights: `(len(samplers),)`: the relative chance of each. By default they are equal.

    Returns:
        A sampler whose levels are padded to the largest size. `replace(weights=...)` changes the
        chances, inside `jax.jit` too.
    """
    if not isinstance(samplers, list | tuple) or not samplers:
        raise ValueError(f"mixture takes a list of one sampler or more, got {samplers!r:.60}")
    parts = tuple(map(as_sampler, samplers))
    chances = read_weights("weights", [1] * len(parts) if weights is None else weights, len(parts))
    return Mixture(parts, chances, LevelSpec.holding([part.spec for part in parts]))


def twins(key: Key, sample: Sampler | Callable[[Key], Level]) -> Level:
    """Put one layout on all six surfaces, so that only the gluing differs.

    The layout is drawn on the square, whatever the sampler's `base`. Gluing only adds ways to go,
    so all six are solvable. A function of your own draws on any surface that it likes. A twin that
    then has no route raises, or under `jit` has the `surface` -1, which `reset` and `certify` flag.

    Args:
        key: a PRNG key.
        sample: a sampler, or a function from a key to a `Level`.

    Returns:
        A batch of six levels, with `(6, H, W)` cells: on the square, the cylinder, the Möbius
        band, the torus, the Klein bottle and RP², in that order.
    """
    sampler = as_sampler(sample)._on_square()
    level, surfaces = sampler(key), jnp.arange(len(SURFACES), dtype=jnp.int32)
    six = jax.vmap(lambda surface: level._replace(surface=surface))(surfaces)
    valid = jnp.full(len(SURFACES), level.surface >= 0)
    if sampler._functions:
        valid &= jax.vmap(is_solvable)(six)
    if not is_traced(valid) and not valid.all():
        base = SURFACES[int(valid.argmin())]
        raise ValueError(f"this layout has no route on the {base}; draw it on the square")
    return six._replace(surface=jnp.where(valid, surfaces, -1))
