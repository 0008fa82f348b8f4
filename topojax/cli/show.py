"""`topojax show`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np
import typer

from topojax.cli.arguments import Imports, Settings, parse_settings
from topojax.io.files import require_writable

if TYPE_CHECKING:
    from topojax import Environment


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
    imports: Imports = None,
) -> None:
    """Print a world, or save its picture, or a contact sheet of a split."""
    from topojax import checks
    from topojax.paint.picture import save_png

    if (id is None) == (split is None):
        raise ValueError("give either a world or --split NAME")
    if out is not None and out.suffix.lower() != ".png":
        raise ValueError(f"--out takes a .png file, got {out.name!r}")
    if tile is not None:
        checks.integer("--tile", tile, 1, 256)
        if out is None or split is not None:
            raise ValueError(
                "--tile sizes the picture of one world; add --out FILE.png, or drop it"
            )
    options = parse_settings(settings, seed="--seed", seeds="--seed", worlds="the id")
    if split is not None and options:
        raise ValueError("a split fixes its worlds, so --set cannot apply")
    if id is not None and out is None:
        print(_description(id, seed, reveal, options))
        return
    out = out or Path(f"{Path(str(split)).stem}.png")
    require_writable(out)
    save_png(out, _sheet(str(split)) if id is None else _picture(id, seed, reveal, tile, options))
    print(f"wrote {out}")


def _description(id: str, seed: int, reveal: bool, settings: dict[str, object]) -> str:
    """The world's map between its seams, and the main lines of its certificate."""
    from topojax.bank import build_bank
    from topojax.env.options import split_options
    from topojax.paint.text import with_seams, write
    from topojax.registry import registration
    from topojax.render.world import opening_scene
    from topojax.worlds.codes import Cell

    if registration(id):
        env, state, params = _opened(id, seed, settings)
        if not hasattr(env, "render_text"):
            raise ValueError(
                f"{id} is no gridworld, so it has no map; add --out FILE.png to draw it"
            )
        return env.render_text(state, params, reveal_hidden=reveal)
    options, config = split_options(settings)
    bank = build_bank(id, [seed], **config)
    world, facts = bank.world(0), bank.topology(0)
    scene = opening_scene(world, reveal)
    if not options.goal:
        scene.cells[scene.cells == Cell.GOAL] = Cell.EMPTY
    return (
        f"{with_seams(write(scene), world.surface)}\n"
        f"{world.surface.name}, {world.size[0]}×{world.size[1]}; horizon {facts['horizon']}, "
        f"optimal actions {facts['optimal_actions']}\n"
        f"Betti numbers over Z/2: walkable {facts['betti_z2']}, "
        f"sealed {facts['betti_z2_sealed']}, free {facts['betti_z2_free']}"
    )


def _picture(
    id: str, seed: int, reveal: bool, tile: int | None, settings: dict[str, object]
) -> np.ndarray:
    from topojax import Env
    from topojax.questions import Question

    env, state, params = _opened(id, seed, settings)
    style = {"reveal_hidden": reveal, "tile": tile} if isinstance(env, Env | Question) else {}
    if (reveal or tile) and not style:
        raise ValueError(f"{id} draws itself, so --reveal and --tile cannot apply")
    return env.render_rgb(state, params, **style)


def _opened(
    id: str, seed: int, settings: dict[str, object]
) -> tuple["Environment", object, object]:
    """The environment, a state as the agent finds it, facing up, and the params."""
    import jax

    from topojax import Env
    from topojax.registry import make_over, registration

    env, params = make_over(id, None if registration(id) else [seed], settings)
    facing = {"heading": 0} if isinstance(env.unwrapped, Env) else {}
    reset = jax.jit(lambda key, params: env.reset_with(key, params, **facing)[0])
    return env, reset(jax.random.key(seed % 2**32), params), params


def _sheet(split: str) -> np.ndarray:
    from topojax.render.sheet import caption_of, contact_sheet
    from topojax.suite import load_split

    worlds = load_split(split).bank.worlds
    return contact_sheet(worlds, list(map(caption_of, worlds)))
