"""Headless Chromium for tests. Import both fixtures into a test module or its conftest:

from tests.browser import chromium, page  # noqa: F401
"""

import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest

LAPTOP = {"width": 1366, "height": 800}
PHONE = {"width": 390, "height": 844}

_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def launched():
    """The Chromium on PATH. Skips the test if there is none."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("there is no chromium on PATH")
    api = pytest.importorskip("playwright.sync_api")
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_FLAGS)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def watched_page(browser, viewport=LAPTOP, **options):
    """A page that fails on leaving if it logged an error or asked for anything from outside.

    Outside requests are stopped before they are sent. ``page.problems`` lists what was seen so
    far, so a test that provokes an error can check it and clear it.
    """
    context = browser.new_context(viewport=viewport, **options)
    problems = []

    def refuse(route):
        problems.append(f"outside request: {route.request.url}")
        route.abort()

    def listen(message):
        if message.type == "error":
            problems.append(f"console error: {message.text}")

    context.route(_is_outside, refuse)
    context.on("console", listen)
    context.on("weberror", lambda event: problems.append(f"uncaught error: {event.error}"))
    page = context.new_page()
    page.problems = problems
    try:
        yield page
    finally:
        context.close()
    assert not problems, "\n".join(problems)


# Playwright keeps an event loop running while it is open, which other modules must not inherit.
@pytest.fixture(scope="module")
def chromium():
    with launched() as browser:
        yield browser


@pytest.fixture
def page(chromium):
    with watched_page(chromium) as opened:
        yield opened


def _is_outside(url):
    parts = urlsplit(url)
    local = parts.hostname in ("127.0.0.1", "localhost", "::1")
    return not local and parts.scheme not in ("file", "data", "blob", "about")
