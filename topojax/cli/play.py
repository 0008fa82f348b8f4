"""`topojax play`."""

from typing import Annotated

import typer

from topojax.cli.arguments import Imports, Settings, parse_settings, use_compilation_cache


def run(
    world: Annotated[str, typer.Argument(help="An id, or the path of a map file.")],
    seed: Annotated[int, typer.Option(help="The first world's seed.")] = 0,
    settings: Settings = None,
    debug: Annotated[bool, typer.Option("--debug", help="Log every step.")] = False,
    imports: Imports = None,
) -> None:
    """Walk a world in a window.

    Arrows move, Tab reveals what is hidden, h shows the loops that you have closed, r resets,
    Backspace makes a new world, and Esc quits. In a question, Space puts down the marker, and a
    number and then Enter give an answer.
    """
    from topojax_gym_bridge.player import play

    use_compilation_cache()
    play(world, seed, parse_settings(settings, seed="--seed"), debug)
