"""The files of the live page."""

from functools import partial
from string import Template

from svr_online.pages.assets import (
    LIVE_SCRIPTS,
    STATIC_DIRECTORY,
    bundle_scripts,
    bundle_styles,
    get_plotly_path,
)
from svr_online.service.web.server import Response, Route, build_json_response

LIVE_DIRECTORY = STATIC_DIRECTORY / "live"
PLAYBACK_PATH = "/api/playback"
"""Returns null, unless a demo or a log playback overrides the route with its caption."""
# Plotly styles its charts inline.
CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src data:; base-uri 'none'; form-action 'none'"
)

_build_script_response = partial(Response, content_type="text/javascript; charset=utf-8")


def build_page_routes() -> dict[str, Route]:
    plotly_path = get_plotly_path()
    # Browsers cache the 5 MB script indefinitely, so its URL changes when the file does.
    page = Template((LIVE_DIRECTORY / "page.html").read_text("utf-8")).substitute(
        edition=plotly_path.stat().st_size
    )
    responses = {
        "/": Response(
            page.encode(),
            "text/html; charset=utf-8",
            headers={"Content-Security-Policy": CONTENT_SECURITY_POLICY},
        ),
        "/static/live.css": Response(
            bundle_styles(LIVE_DIRECTORY / "style.css").encode(), "text/css; charset=utf-8"
        ),
        "/static/live.js": _build_script_response(
            bundle_scripts(*(LIVE_DIRECTORY / name for name in LIVE_SCRIPTS)).encode()
        ),
        "/static/plotly.js": _build_script_response(
            plotly_path, headers={"Cache-Control": "max-age=31536000, immutable"}
        ),
        PLAYBACK_PATH: build_json_response(None),
    }
    return {path: _build_static_route(response) for path, response in responses.items()}


def _build_static_route(response: Response) -> Route:
    return lambda query: response
