"""The scripts and style sheets of the pages."""

import json
from importlib.metadata import distribution
from pathlib import Path

from svr_online.pages.display_labels import LABELS

STATIC_DIRECTORY = Path(__file__).with_name("static")
SHARED_SCRIPTS = (
    "dom.js",
    "format.js",
    "wall-clock.js",
    "series.js",
    "plot.js",
    "gestures.js",
    "time-window.js",
    "time-marks.js",
    "tooltip.js",
    "time-chart.js",
    "error-charts.js",
    "filtered-table.js",
    "alert-table.js",
)
LIVE_SCRIPTS = (
    "api.js",
    "acknowledgement.js",
    "summary.js",
    "details.js",
    "lines.js",
    "history.js",
    "main.js",
)


def bundle_scripts(*page_paths: Path) -> str:
    """Return the shared scripts and `page_paths`, concatenated. Plotly is not included."""
    sources = (
        path.read_text("utf-8")
        for path in (*(STATIC_DIRECTORY / name for name in SHARED_SCRIPTS), *page_paths)
    )
    return "\n".join(['"use strict";', f"const LABELS = {json.dumps(LABELS)};", *sources])


def bundle_styles(page_path: Path) -> str:
    """Return the shared style sheet and `page_path`, concatenated."""
    return "\n".join(path.read_text("utf-8") for path in (STATIC_DIRECTORY / "style.css", page_path))


def get_plotly_path() -> Path:
    """Return the path of the bundled plotly.js. Importing plotly to find it would cost memory."""
    return Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js")))
