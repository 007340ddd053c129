"""Serves the built site as any host would, and opens it in the Chromium that is installed."""

import functools
import http.server
import os
import shutil
import threading
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

TOP = Path(__file__).resolve().parents[2]
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
expect.set_options(timeout=120_000)


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="session")
def site():
    """The address is that of a subfolder, as on most hosts."""
    handler = functools.partial(QuietHandler, directory=TOP / "build/web")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/site/"
        server.shutdown()


@pytest.fixture(scope="session")
def browser():
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    assert chromium, "these tests need chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser, site, request):
    """Every test also shows that the page sends nothing, and leaves its last screen in build/."""
    context = browser.new_context(viewport={"width": 1100, "height": 800})
    requests, errors = [], []
    context.on("request", lambda sent: requests.append((sent.method, sent.url)))
    page = context.new_page()
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda line: line.type == "error" and errors.append(line.text))
    page.goto(site)
    yield page
    page.screenshot(path=TOP / f"build/web/screenshots/{request.node.name}.png", full_page=True)
    context.close()
    own = {site, *(site + file.name for file in (TOP / "build/web/site").iterdir())}
    assert {method for method, _ in requests} == {"GET"}
    assert [url for _, url in requests if url not in own and not url.startswith("blob:")] == []
    assert errors == []
