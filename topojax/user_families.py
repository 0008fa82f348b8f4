"""Users' own generators of worlds, under ids of their own."""

import dataclasses
import re
from collections.abc import Callable, Sequence

from topojax import checks
from topojax.registry import add_family
from topojax.worlds.config import BARE, GRID_FIELDS, PRESETS, Config
from topojax.worlds.families import COUNTS, Family
from topojax.worlds.families.draft import Draft
from topojax.worlds.families.formulas import Promise
from topojax.worlds.registry import Entry

Numbers = Sequence[int] | Sequence[Sequence[int] | None]  # a triple, or walkable and sealed ones

_ID = re.compile(r"(?P<family>(?:[\w-]+/)?\w[\w.-]*?)(?:-v[0-9]+)?")


def register_family(
    id: str,
    draw: Callable[[Draft], None],
    betti: Numbers | Callable[[Draft], Numbers] | None = None,
    *,
    purpose: str = "",
    horizon: int | None = None,
    **fields: object,
) -> None:
    """Give your own generator of worlds an id, which then goes wherever a built-in id does.

    GUDHI certifies every world that it draws. One that breaks the promise, or whose goal is out
    of reach, is drawn again. These worlds are never cached on disk, as your code may change.
    Registering one of your ids again replaces it.

    Args:
        id: a name in Gymnasium's style, such as "Mine/Pillars-v0". It cannot be a built-in id, or
            begin with "TopoGym/".
        draw: fills in a `Draft`, taking all its chance from `draft.rng`, and places the start and
            the goal. It may raise `Redraw` to ask for another attempt.
        betti: the Z/2 Betti numbers that every world must have: the walkable `(b0, b1, b2)`, a
            pair of the walkable and the sealed triple, or a function that gives either for a
            finished draft. None promises nothing.
        purpose: a few words for `topojax list`.
        horizon: the steps in an episode. If left out, it is about three times the shortest route.
        **fields: the id's defaults for the fields of `Config`, such as `size` and `base`. Users
            can override them, and `draw` finds the result in `draft.config`. The counts of holes,
            chambers and decoys are 0 unless given.
    """
    named = _ID.fullmatch(id) if isinstance(id, str) else None
    if named is None:
        raise ValueError(f"an id is a name such as 'Mine/Pillars-v0', got {id!r:.80}")
    if not callable(draw):
        raise ValueError(f"draw must be a function that fills in a Draft, got {draw!r:.80}")
    if not isinstance(purpose, str):
        raise ValueError(f"purpose must be text, got {purpose!r:.80}")
    if horizon is not None:
        horizon = checks.integer("horizon", horizon, 1, 2**31 - 1)
    for name in fields:
        checks.choice("field", name, GRID_FIELDS)
    config = BARE.updated(**fields)
    _require_bare_surface(config)
    promise = _Promise(betti if callable(betti) else _walkable_and_sealed(betti))
    family = Family(draw, promise, _require_bare_surface, COUNTS, "custom")
    add_family(Entry(id, named["family"], "GridWorld2D", purpose, config, horizon, family))


@dataclasses.dataclass(frozen=True)
class _Promise:
    """A user's promise in the form that `Family` has. Unlike a closure, it can be pickled."""

    betti: Promise | Callable[[Draft], Numbers]

    def __call__(self, draft: Draft) -> Promise:
        return _walkable_and_sealed(self.betti(draft)) if callable(self.betti) else self.betti


def _walkable_and_sealed(betti: object) -> Promise:
    match betti:
        case None:
            return None, None
        case [b0, b1, b2]:
            b0, b1, b2 = (checks.integer("a Betti number", b) for b in (b0, b1, b2))
            return (b0, b1, b2), None
        case [[_, _, _] | None as walkable, [_, _, _] | None as sealed]:
            return _walkable_and_sealed(walkable)[0], _walkable_and_sealed(sealed)[0]
    raise ValueError(
        f"betti must be (b0, b1, b2), or a walkable and a sealed such triple, got {betti!r:.80}"
    )


def _require_bare_surface(config: Config) -> None:
    if config.base in PRESETS:
        raise ValueError(
            f"base={config.base!r} comes with holes that only the built-in generator draws; "
            "use base='square'"
        )
