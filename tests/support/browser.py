"""A real Chromium."""

import shutil
from contextlib import closing, contextmanager

from playwright.sync_api import sync_playwright

from tests.support.services import missing


@contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    program = program or missing("Chromium is not installed")
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=program)) as browser,
    ):
        yield browser
