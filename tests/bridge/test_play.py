"""`topojax play`, driven by real key events on SDL's dummy driver."""

import logging

import numpy as np
import pygame
import pytest
from typer.testing import CliRunner

from topojax.cli import make_app
from topojax_gym_bridge.display import Window
from topojax_gym_bridge.player import play

RING = "#######\n#@..2G#\n#.#.###\n#...###\n#######"


@pytest.fixture
def keys(monkeypatch):
    """Queue key presses, then a click on the close button."""
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")

    def press(*names):
        pygame.display.init()
        for name in names:
            for kind in pygame.KEYDOWN, pygame.KEYUP:
                pygame.event.post(pygame.event.Event(kind, key=pygame.key.key_code(name)))
        pygame.event.post(pygame.event.Event(pygame.QUIT))

    yield press
    pygame.display.quit()


@pytest.fixture
def screens(monkeypatch):
    """What the window held when it was closed, for each game."""
    found, close = [], Window.close

    def noting(window):
        found.append(pygame.surfarray.array3d(pygame.display.get_surface()).swapaxes(0, 1))
        close(window)

    monkeypatch.setattr(Window, "close", noting)
    return found


@pytest.fixture
def ring(tmp_path):
    (tmp_path / "ring.txt").write_text(RING)
    return str(tmp_path / "ring.txt")


def test_arrows_move_until_the_episode_ends_and_r_resets(keys, ring):
    keys("down", "up", *["right"] * 6, "left", "x")
    player = play(ring, 0, {})
    assert (player.info["position"], player.info["steps"]) == ((5, 1), 8)
    assert "goal reached" in player.caption() and not pygame.display.get_init()
    keys(*["right"] * 6, "r", "down")
    assert play(ring, 0, {}).info["position"] == (1, 2)


def test_egocentric_arrows_turn_and_walk(keys, ring):
    keys(*["up", "left"] * 4, "down")
    player = play(ring, 0, {"actions": "egocentric"})
    assert player.info["steps"] == 8 and len(player.env.visit_counts) > 1


def test_tab_and_h_toggle_what_the_window_shows(keys, screens, ring):
    loop = "down", "down", "right", "right", "up", "up", "left", "left"
    for toggles in (), ("tab",), ("h",), ("tab", "h", "h", "tab"):
        keys(*loop, *toggles)
        play(ring, 0, {})
    assert [np.array_equal(screens[0], screen) for screen in screens] == [True, False, False, True]


def test_backspace_makes_a_new_world_and_escape_quits(keys):
    digests = []
    for pressed in ("escape", "backspace"), ("backspace",):
        keys(*pressed)
        player = play("TopoJAX/Maze-50-v0", 4, {"size": 15})
        digests.append((player.env.topology.layout_seed, player.env.world.digest()))
    assert [seed for seed, _ in digests] == [4, 5] and digests[0][1] != digests[1][1]


def test_the_command_takes_settings_and_logs_steps(keys, ring, caplog, monkeypatch):
    monkeypatch.setattr("topojax.cli.play.use_compilation_cache", lambda: None)
    caplog.set_level(logging.INFO, "topojax_gym_bridge")
    caplog.handler.setLevel(logging.DEBUG)
    keys("down", "down")
    arguments = ["play", ring, "--set", "max_steps=1", "--debug"]
    assert CliRunner().invoke(make_app(("play",)), arguments).exit_code == 0
    (step,) = [message for message in caplog.messages if message.startswith("step")]
    assert "truncated=True" in step and "(1, 2)" in step


@pytest.mark.parametrize(
    ("world", "options", "message"),
    [("TopoJAX/Retina-v0", {}, "gridworlds"), ("TopoJAX/Maze-50-v0", {"seed": 1}, "--seed")],
)
def test_what_cannot_be_played_is_refused(world, options, message):
    with pytest.raises(ValueError, match=message):
        play(world, 0, options)
