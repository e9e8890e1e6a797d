"""Draw the README's picture again: ``python -m tests.report.picture``."""

from pathlib import Path

from foldwise.report import render
from tests.browser import launched, watched_page
from tests.report.cases import case

PICTURE = Path(__file__).resolve().parents[2] / "docs" / "report.png"

if __name__ == "__main__":
    size = {"width": 1060, "height": 800}
    with launched() as browser, watched_page(browser, size, device_scale_factor=1.5) as tab:
        tab.set_content(render(case("pass")))
        tab.wait_for_selector("body[data-drawn]", timeout=120_000)
        chart = tab.locator(".cover .chart").bounding_box()
        tab.set_viewport_size({**size, "height": int(chart["y"] + chart["height"]) + 20})
        tab.screenshot(path=PICTURE)
