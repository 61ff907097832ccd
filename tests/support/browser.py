"""The system's Chromium, kept from calling anyone by itself."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.environment import need_tool

_QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


@contextmanager
def chromium():
    program = need_tool("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_QUIET)
        yield browser
        browser.close()
