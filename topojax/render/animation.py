"""Frames as a GIF."""

from collections.abc import Iterator, Sequence

import numpy as np

from topojax.io.files import StrPath, atomic_write


def on_pages(frames: Sequence[np.ndarray], *others: Sequence[int]) -> Iterator[np.ndarray]:
    """Each frame at the top left of a white page that fits them all, and the shapes `others`."""
    shape = [max(sides) for sides in zip(*map(np.shape, frames), *others, strict=True)]
    for frame in frames:
        spare = [(0, whole - part) for whole, part in zip(shape, np.shape(frame), strict=True)]
        yield np.pad(frame, spare, constant_values=255)


def with_caption(frame: np.ndarray, caption: str) -> np.ndarray:
    """`frame` under a line of text."""
    from PIL import Image, ImageDraw

    page = Image.new("RGB", (max(frame.shape[1], 300), frame.shape[0] + 18), "white")
    page.paste(Image.fromarray(frame), (0, 18))
    ImageDraw.Draw(page).text((3, 3), caption, "black")
    return np.array(page)


def save_gif(path: StrPath, frames: Sequence[np.ndarray], milliseconds: int = 100) -> None:
    """Write (h, w, 3) uint8 frames as a looping GIF. Smaller frames sit top left on white."""
    from PIL import Image

    if not len(frames):
        raise ValueError("a GIF needs at least one frame")
    pages = map(Image.fromarray, on_pages(frames))
    images = [page.quantize(method=Image.Quantize.FASTOCTREE) for page in pages]
    with atomic_write(path) as stream:
        images[0].save(
            stream, "GIF", save_all=True, append_images=images[1:], duration=milliseconds, loop=0
        )
