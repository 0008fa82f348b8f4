"""`topojax show`."""

from pathlib import Path
from typing import Annotated

import typer

from topojax.cli.arguments import Settings, parse_settings


def run(
    id: Annotated[str | None, typer.Argument(help="A world id or a map file.")] = None,
    seed: Annotated[int, typer.Option(help="Which world of the id.")] = 0,
    out: Annotated[Path | None, typer.Option(help="Save a PNG here.", dir_okay=False)] = None,
    split: Annotated[
        str | None, typer.Option(help="Draw a contact sheet of this split, a name or a CSV.")
    ] = None,
    reveal: Annotated[bool, typer.Option(help="Mark hidden doors, and dim nothing.")] = False,
    tile: Annotated[int | None, typer.Option(help="Pixels to a cell.")] = None,
    settings: Settings = None,
) -> None:
    """Print a world, or save its picture, or a contact sheet of a split."""
    from topojax.render import show

    if (id is None) == (split is None):
        raise ValueError("give either a world or --split NAME")
    if out is not None and out.suffix.lower() != ".png":
        raise ValueError(f"--out takes a .png file, got {out.name!r}")
    if split is not None:
        from topojax.suite import load_split

        if settings:
            raise ValueError("a split fixes its worlds, so --set cannot apply")
        out = out or Path(f"{Path(split).stem}.png")
        show.save_sheet(out, load_split(split).bank)
    elif out is None:
        print(show.describe(id, seed, reveal, **parse_settings(settings)))
        return
    else:
        show.save_picture(out, id, seed, reveal, tile, **parse_settings(settings))
    print(f"wrote {out}")
