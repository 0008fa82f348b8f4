"""What `topojax bench` is asked to measure."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from topojax.bank import build_bank, load_bank
from topojax.env.factory import OPTION_NAMES, split_options
from topojax.making import make
from topojax.tasks import TASK_IDS
from topojax.throughput.workload import Stepper, stepper_for

DEFAULT_ID = "TopoJAX/Decoys4-50-v0"


def subjects(
    ids: Sequence[str], bank: Path | None, seeds: Sequence[int], settings: dict[str, Any]
) -> dict[str, Stepper]:
    """A stepper for each id, over a bank of its `seeds`, and one for the bank file."""
    if settings.get("autoreset") is False:
        raise ValueError("ended lanes would stand still and flatter the figure; leave autoreset on")
    made = {}
    if bank is not None:
        made[bank.name] = make(load_bank(bank), **settings)
    for name in ids or ([] if bank else [DEFAULT_ID]):
        if name in TASK_IDS:
            made[name] = make(name, **settings)
            continue
        config = split_options(settings)[1]
        options = {key: value for key, value in settings.items() if key in OPTION_NAMES}
        label = name if len(seeds) == 1 else f"{name} × {len(seeds):,}"
        made[label] = make(build_bank(name, seeds, **config), **options)
    return {name: stepper_for(*pair) for name, pair in made.items()}
