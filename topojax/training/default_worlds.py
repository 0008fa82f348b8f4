"""The worlds that `topojax train` learns in when it is given none.

Those of the default seeds come with the package, so the first run waits for no generator and needs
no GUDHI. `python -m topojax.training.default_worlds` writes that file again.
"""

import importlib.resources
import tempfile
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from topojax.bank import Bank, load_bank
from topojax.bank.build import assemble, require_room
from topojax.io.files import atomic_write
from topojax.levels.level import SURFACES
from topojax.worlds.recipe import Recipe, resolve
from topojax.worlds.world import World

SEEDS, HELDOUT_SEEDS = range(400), range(1_000_000, 1_000_100)
_FIELDS = {
    "size": 15,
    "n_holes": 0,
    "n_chambers": 1,
    "n_decoys": 1,
    "chamber_side": 5,
    "door_kind": "open",
    "goal_in_chamber": True,
}
_ARCHIVE, _MEMBER = Path(__file__).with_suffix(".zip"), "worlds.bank"


def default_recipes(fields: Mapping[str, object]) -> list[Recipe]:
    """One for each surface, with the generator's `fields` changed."""
    bases = [fields["base"]] if "base" in fields else SURFACES
    return [resolve("TopoJAX/Grid2D-v0", **{**_FIELDS, **fields, "base": base}) for base in bases]


def generated(recipes: Sequence[Recipe], seeds: Sequence[int]) -> Sequence[World]:
    """The worlds of all the recipes for the first seed, then those for the next."""
    require_room(recipes, len(seeds))
    return assemble([(recipe, seed) for seed in seeds for recipe in recipes]).worlds


def prebuilt() -> Sequence[World]:
    """Those `generated` by the unchanged default recipes, for `SEEDS` and `HELDOUT_SEEDS`."""
    with (
        zipfile.ZipFile(_ARCHIVE) as archive,
        importlib.resources.as_file(zipfile.Path(archive, _MEMBER)) as file,
    ):
        return load_bank(file).worlds


def _write_prebuilt() -> None:
    with tempfile.TemporaryDirectory() as folder, atomic_write(_ARCHIVE) as stream:
        file = Path(folder, _MEMBER)
        Bank(generated(default_recipes({}), [*SEEDS, *HELDOUT_SEEDS])).save(file)
        with zipfile.ZipFile(stream, "w") as archive:  # the certificates shrink to a fortieth
            archive.writestr(zipfile.ZipInfo(_MEMBER), file.read_bytes(), zipfile.ZIP_DEFLATED, 9)


if __name__ == "__main__":
    _write_prebuilt()
