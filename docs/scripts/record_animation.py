"""Record docs/images/drag.gif, the README's animation.

Run `python -m docs.scripts.record_animation` from the repository root.
"""

import io
from pathlib import Path

import numpy as np
from PIL import Image

from tests.harness import Server, Visitor, launch_chromium

OUTPUT_PATH = Path(__file__).parents[1] / "images" / "drag.gif"
DRAG_DISTANCE_PIXELS = 170
FRAME_COUNT = 18
FRAME_DURATION_MILLISECONDS = 70
PALETTE_SIZE = 128


def capture_drag_frames(visitor: Visitor) -> list[Image.Image]:
    """Drag the handle of the second guess downwards, and return a screenshot of each step."""
    visitor.get_control("handle 1").hover()
    bounding_box = visitor.get_control("handle 1").bounding_box()
    start_x = bounding_box["x"] + bounding_box["width"] / 2
    start_y = bounding_box["y"] + bounding_box["height"] / 2
    visitor.page.mouse.down()
    frames = []
    for y_offset in np.linspace(0, DRAG_DISTANCE_PIXELS, FRAME_COUNT):
        visitor.page.mouse.move(start_x, start_y + y_offset)
        screenshot = visitor.wait_until_idle().page.screenshot()
        frames.append(Image.open(io.BytesIO(screenshot)).convert("RGB"))
    return frames


def save_animation(frames: list[Image.Image], output_path: Path) -> None:
    """Write `frames` to `output_path` as a GIF that loops forwards and then backwards."""
    palette = frames[0].quantize(PALETTE_SIZE, Image.Quantize.MAXCOVERAGE)
    reversed_inner_frames = frames[-2:0:-1]
    first_frame, *other_frames = (
        frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames + reversed_inner_frames
    )
    first_frame.save(
        output_path, save_all=True, append_images=other_frames, duration=FRAME_DURATION_MILLISECONDS, loop=0
    )


def main() -> None:
    with launch_chromium() as browser, Server() as server:
        frames = capture_drag_frames(Visitor(browser, server.url))
    save_animation(frames, OUTPUT_PATH)


if __name__ == "__main__":
    main()
