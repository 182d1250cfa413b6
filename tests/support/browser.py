"""Headless Chromium for page tests. It may request only files and loopback addresses."""

import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest

DESKTOP = {"viewport": {"width": 1200, "height": 900}}
PHONE = {"viewport": {"width": 360, "height": 640}, "is_mobile": True, "has_touch": True}
EXECUTABLE_NAMES = ("chromium", "chromium-browser")
LOOPBACK_HOSTS = ("127.0.0.1", "::1", "localhost")


@contextmanager
def launch_chromium():
    """Yield a browser for a module's fixture, or skip the test if Chromium is not installed."""
    playwright = pytest.importorskip("playwright.sync_api")
    executable = next(filter(None, map(shutil.which, EXECUTABLE_NAMES)), None)
    if executable is None:
        pytest.skip("needs chromium on the PATH")
    with (
        playwright.sync_playwright() as driver,
        driver.chromium.launch(executable_path=executable) as browser,
    ):
        yield browser


@contextmanager
def open_page(browser, url, **options):
    """Yield the page at `url`, and fail on exit after a console error, an exception or a remote request.

    `options` are those of Playwright's `new_context`, such as `**PHONE` or `color_scheme="dark"`.
    """
    error_messages = []

    def block_request(route):
        error_messages.append(f"request for {route.request.url}")
        route.abort()

    with browser.new_context(**DESKTOP | options) as context:
        context.route(_is_remote, block_request)
        page = context.new_page()
        page.on("console", lambda message: message.type == "error" and error_messages.append(message.text))
        page.on("pageerror", lambda error: error_messages.append(str(error)))
        try:
            page.goto(url)
            yield page
            page.evaluate("new Promise(requestAnimationFrame)")  # flushes pending console messages
        finally:
            assert not error_messages, error_messages


def dispatch_touch(page, *paths):
    """Dispatch a touch gesture. Each of `paths` is one finger's (start, end), in viewport pixels."""
    session = page.context.new_cdp_session(page)
    for kind, fraction in [("touchStart", 0), *(("touchMove", step / 4) for step in range(1, 5))]:
        points = [
            {"id": index, "x": x + fraction * (to_x - x), "y": y + fraction * (to_y - y)}
            for index, ((x, y), (to_x, to_y)) in enumerate(paths)
        ]
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    session.detach()
    page.evaluate("new Promise(requestAnimationFrame)")


def find_small_touch_targets(page):
    """Return the HTML of each visible control that is narrower or lower than 44 px."""
    return page.evaluate("""[...document.querySelectorAll("a, button, select")]
        .filter((element) => element.checkVisibility())
        .filter((element) => Math.min(element.offsetWidth, element.offsetHeight) < 44)
        .map((element) => element.outerHTML)""")


def find_accessibility_violations(page):
    """Return the rule and the elements of each violation that axe-core finds in `page`."""
    from axe_playwright_python.sync_playwright import Axe

    violations = Axe().run(page).response["violations"]
    return [(violation["id"], [node["html"] for node in violation["nodes"]]) for violation in violations]


class Chart:
    """A chart on a page. Times are seconds since the epoch."""

    def __init__(self, page, selector="#temperature-chart"):
        self.page, self.container = page, page.locator(selector)
        self.plot = self.container.locator(".plot.js-plotly-plot")

    def get_points(self, name):
        """Return (x, y) of every trace called `name`, with (None, None) at each gap."""
        traces = self.plot.evaluate("(chart, name) => chart.data.filter((t) => t.name === name)", name)
        return [point for trace in traces for point in zip(trace["x"], trace["y"], strict=True)]

    def get_values(self, name):
        """Return the values of the traces called `name`, by time."""
        return {x / 1000: y for x, y in self.get_points(name) if x is not None}

    @property
    def range(self):
        return [time / 1000 for time in self.plot.evaluate("(chart) => chart.layout.xaxis.range")]

    @property
    def length(self):
        start, end = self.range
        return end - start

    @property
    def labels(self):
        return self.plot.locator(".annotation-text").all_text_contents()

    def get_position(self, fraction):
        """Scroll the chart into view, and return the viewport position at `fraction` of its width."""
        overlay = self.container.locator(".overlay")
        overlay.evaluate("(overlay) => overlay.scrollIntoView({ block: 'center' })")
        box = overlay.bounding_box()
        return box["x"] + fraction * box["width"], box["y"] + box["height"] / 2

    def tap_time(self, time):
        """Tap the chart at `time`, and return the tooltip's text."""
        self.page.touchscreen.tap(*self.get_position((time - self.range[0]) / self.length))
        return normalize_text(self.container.locator(".tooltip").inner_text())

    def pinch_zoom_in(self):
        dispatch_touch(
            self.page,
            (self.get_position(0.4), self.get_position(0.1)),
            (self.get_position(0.6), self.get_position(0.9)),
        )


def normalize_text(text):
    """Return `text` on one line, with ASCII spaces and minus signs."""
    return " ".join(text.replace("\N{MINUS SIGN}", "-").split())


def _is_remote(url):
    parts = urlsplit(url)
    return parts.scheme != "file" and parts.hostname not in LOOPBACK_HOSTS
