"""Frames in each render mode, and the window of the "human" one."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from topojax import checks
from topojax.render.picture import draw
from topojax.render.scene import scene_of
from topojax.render.text import draw_text
from topojax_gym_bridge.kernel import WORLD, Kernel

FRAMES_A_SECOND = 8


def checked_render_mode(mode: Any, allowed: Iterable[str]) -> str | None:
    return None if mode is None else checks.choice("render_mode", mode, allowed)


def frame_of(kernel: Kernel, lane: np.ndarray, mode: str, reveal_hidden: bool) -> Any:
    """One lane as text in the mode "ansi", and otherwise as an (H, W, 3) uint8 picture."""
    world = kernel.bank.worlds[lane[WORLD]]
    scene = scene_of(world, kernel.state(lane), kernel.params)
    if kernel.env.obs_mode == "global":
        scene["visible"] = None
    return (draw_text if mode == "ansi" else draw)(world, **scene, reveal_hidden=reveal_hidden)


def import_pygame() -> Any:
    try:
        import pygame
    except ImportError as error:
        raise ImportError("a window needs pygame: install the extra 'topojax[play]'") from error
    return pygame


class Window:
    """A window that opens at its first frame. A copy starts without one."""

    def __init__(self) -> None:
        self._clock: Any = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Window, ()

    def show(self, frame: np.ndarray, caption: str, frames_a_second: int = 0) -> None:
        pygame = import_pygame()
        size = frame.shape[1], frame.shape[0]
        try:
            pygame.display.init()
            screen = pygame.display.get_surface()
            if screen is None or screen.get_size() != size:
                screen = pygame.display.set_mode(size)
        except pygame.error as error:
            raise OSError(
                f"cannot open a window ({error}); without a display, use render_mode='rgb_array'"
            ) from error
        self._clock = self._clock or pygame.time.Clock()
        pygame.display.set_caption(caption)
        pygame.surfarray.blit_array(screen, frame.swapaxes(0, 1))
        pygame.event.pump()
        pygame.display.flip()
        self._clock.tick(frames_a_second)

    def close(self) -> None:
        if self._clock is not None:
            import_pygame().display.quit()
            self._clock = None
