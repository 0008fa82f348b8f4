"""The `run.json` of `score`, `explore` and `transfer`."""

from pathlib import Path
from typing import Annotated

import msgspec

from topojax.io.files import StrPath
from topojax.io.schema import SchemaError, convert, read_json
from topojax.runs.folder import MAX_SETTINGS_BYTES, SETTINGS
from topojax.runs.identity import Identity

FORMAT = 1
CURVE_POINTS = 20  # `coverage_curve` has the coverage after each twentieth of the budget
DESCRIPTIVE = ("split", "world_count", "test_worlds_seen", "identity")  # in `run.json`; no settings


class _Format(msgspec.Struct):
    format: int


class Summary(msgspec.Struct):
    """The settings that a report reads. A run may have any others."""

    benchmark: str
    method: str
    steps: Annotated[int, msgspec.Meta(ge=0, le=2**62)]
    seed: int
    fields: dict[str, object] = {}
    episodes: int | None = None
    group: str | None = None
    protocol: str | None = None
    worlds: str | list[str] | None = None  # the fingerprints of its splits
    world_count: int | None = None  # the rows of `results.csv`; the first release has none
    test_worlds_seen: int | None = None  # those that have the layout of a train or val world
    identity: Identity = msgspec.field(default_factory=Identity)


def read_settings(folder: StrPath) -> dict[str, object]:
    """All that `run.json` holds, once the settings of a `Summary` have been checked."""
    path = Path(folder) / SETTINGS
    if not path.is_file():
        raise ValueError(
            f"{folder} has no {SETTINGS}; give the --out of eval, explore, transfer or train"
        )
    content = read_json(path, "a run's settings", MAX_SETTINGS_BYTES)
    try:
        if (version := convert(content, _Format).format) > FORMAT:
            raise ValueError(
                f"{path} has format {version}, newer than the format {FORMAT} that this release "
                "reads; upgrade topojax"
            )
        convert(content, Summary)
    except SchemaError as error:
        raise ValueError(f"{path} is damaged, or is not a TopoJAX run's: {error}") from None
    return convert(content, dict[str, object])
