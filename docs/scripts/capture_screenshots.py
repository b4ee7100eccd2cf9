"""Capture the screenshots of docs/getting-started.md into docs/images/.

Run `python -m docs.scripts.capture_screenshots` from the repository root.
"""

import io
from pathlib import Path

from PIL import Image

from tests.harness import ROOT, Server, Visitor, launch_chromium

OUTPUT_DIRECTORY = Path(__file__).parents[1] / "images"
DATA_PATH = ROOT / "bayes_core" / "datasets" / "csv" / "trees.csv"
VIEWPORT_SIZE = (1366, 768)
PALETTE_SIZE = 256


def save_screenshot(visitor: Visitor, file_name: str) -> None:
    """Write the viewport to `file_name` in OUTPUT_DIRECTORY, as an indexed PNG to reduce its size."""
    visitor.page.mouse.move(0, 0)  # Clear hover styles and tooltips.
    screenshot = visitor.wait_until_idle().page.screenshot(animations="disabled")
    image = Image.open(io.BytesIO(screenshot)).convert("RGB")
    indexed_image = image.quantize(PALETTE_SIZE, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    indexed_image.save(OUTPUT_DIRECTORY / file_name, optimize=True)


def main() -> None:
    with launch_chromium() as browser, Server() as server:
        visitor = Visitor(browser, server.url, VIEWPORT_SIZE)
        save_screenshot(visitor, "explore.png")

        visitor.click("Use my own data").upload(DATA_PATH.name, DATA_PATH.read_bytes())
        visitor.type("formula", "volume ~ diameter + height")
        save_screenshot(visitor, "load-data.png")

        visitor.go_to_page("Explore").select_tab("Question").click("Slope of diameter")
        visitor.type("mark 0", 4)
        save_screenshot(visitor, "question.png")

        visitor.select_tab("Picture").click("Save and share")
        save_screenshot(visitor, "save-and-share.png")


if __name__ == "__main__":
    main()
