"""The report: one HTML file that loads nothing, with its charts drawn by the bundled Apache ECharts."""

import hashlib
from base64 import b64encode
from collections.abc import Sequence
from datetime import date
from functools import cache
from importlib.metadata import version
from pathlib import Path

import jinja2
import numpy as np

from passerby.files import write_whole
from passerby.phrases import several
from passerby.reporting.gather import PATHS
from passerby.reporting.page import wording
from passerby.reporting.page.contents import Contents
from passerby.reporting.page.scene import WIDTH

_HERE = Path(__file__).parent


def write_page(path: Path, sites: Sequence[Contents]) -> None:
    """The report of one site, or of several with a comparison first."""
    scripts = [(_HERE / name).read_text("utf-8") for name in ("echarts/echarts.common.min.js", "templates/charts.js")]
    hashes = [b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts]
    page = _templates().get_template("report.html")
    text = page.render(sites=sites, scripts=scripts, hashes=hashes, version=version("passerby"), today=date.today())
    write_whole(path, text.encode(errors="replace"))


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    filters = wording.number, wording.mean, wording.percent, several, wording.duration, wording.day, np.nansum
    templates.filters |= {each.__name__: each for each in filters}
    templates.globals |= {"PEOPLE": wording.PEOPLE, "PATHS": PATHS, "WIDTH": WIDTH, "between": wording.between}
    return templates
