import json
import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from closedsets.cli.main import run_command
from tests.support.report_page import ReportPage


@pytest.fixture(scope="module")
def browser():
    names = os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("there is no Chromium on PATH, and CHROMIUM names none")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])


@pytest.fixture
def open_report(browser, tmp_path):
    """A function that opens a report of baskets. The page may make no request and log no error."""
    pages, errors = [], []

    def open_page(baskets, *arguments, **page_options):
        source, output = tmp_path / "baskets.jsonl", tmp_path / "report.html"
        source.write_text("\n".join(map(json.dumps, baskets)))
        inputs = [source] if baskets else []
        assert run_command(["report", *map(str, [*inputs, *arguments, "-o", output])]) == 0
        pages.append(page := browser.new_page(offline=True, **page_options))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on(
            "request", lambda request: request.is_navigation_request() or errors.append(request)
        )
        page.goto(output.as_uri())
        return ReportPage(page)

    yield open_page
    for page in pages:
        page.close()
    assert not errors
