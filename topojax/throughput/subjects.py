"""What `topojax bench` is asked to measure."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from topojax.bank import load_bank
from topojax.env.options import OPTION_NAMES
from topojax.registry import make_over, registration
from topojax.throughput.modes import DEFAULT_ID, sample_world
from topojax.throughput.workload import Stepper, stepper_for
from topojax.training.problem import made_from_levels


def subjects(
    ids: Sequence[str],
    bank: Path | None,
    levels: str | None,
    seeds: Sequence[int],
    settings: Mapping[str, object],
) -> dict[str, Stepper]:
    """A stepper for each id, over a bank of its `seeds`; and for the bank file and the levels."""
    if settings.get("autoreset") is False:
        raise ValueError("ended lanes would stand still and flatter the figure; leave autoreset on")
    if levels is not None and not ids and list(seeds[:2]) != [0]:
        raise ValueError("levels have no layout seeds; leave out --seeds")
    made = {}
    if bank is not None:
        made[bank.name] = make_over(load_bank(bank), None, settings)
    if levels is not None:
        made[f"{levels} levels"] = made_from_levels(levels, settings)
    if not (made or ids) and list(seeds[:2]) == [0] and settings.keys() <= {*OPTION_NAMES}:
        made[DEFAULT_ID] = make_over(sample_world("plain"), None, settings)
    for name in ids or ([] if made else [DEFAULT_ID]):
        several = len(seeds) > 1 and not registration(name)
        made[f"{name} × {len(seeds):,}" if several else name] = make_over(name, seeds, settings)
    return {name: stepper_for(*pair) for name, pair in made.items()}
