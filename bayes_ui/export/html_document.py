"""A document is built from sections of text, tables and figures, and rendered as one HTML page."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import pandas as pd

import bayes_core as bc
from bayes_ui.charts.figure import Figure
from bayes_ui.views import table_rendering
from bayes_ui.web import assets

_MAX_CHARTED_ITEMS = 24


@dataclass
class Section:
    """A titled section of a document. The keys of `tables` are the stems of their CSV file names."""

    title: str
    texts: list[str] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)


SectionFiller = Callable[[Section, bc.Scenario], None]


def build_sections(fillers: dict[str, SectionFiller], scenario: bc.Scenario) -> list[Section]:
    """Build a section with each of `fillers`, which are keyed by title, and omit the empty ones.

    If a filler raises InputError, the message is appended to its section's text.
    """
    sections = []
    for title, fill in fillers.items():
        sections.append(section := Section(title))
        try:
            fill(section, scenario)
        except bc.InputError as error:
            section.texts.append(str(error))
    return [section for section in sections if section.texts or section.figures or section.tables]


def paginate_indices(item_count: int, page_size: int) -> Iterator[range]:
    """Return ranges of `page_size` indices, stopping at the page that reaches `_MAX_CHARTED_ITEMS`."""
    return (
        range(start, min(start + page_size, item_count))
        for start in range(0, min(item_count, _MAX_CHARTED_ITEMS), page_size)
    )


def render_svg(figure: Figure, width: int = 700) -> str:
    """Render `figure` as SVG.

    The renderer aborts its process when it fails, so the server process must never call this.
    """
    import vl_convert  # It loads a JavaScript engine, which only exports need.

    spec = figure.build_json_spec(min(figure.height, 400)) | {"width": width}
    return vl_convert.vegalite_to_svg(json.dumps(spec), allowed_base_urls=[])


def render_document(
    scenario: bc.Scenario, subtitle: str, sections: list[Section], svgs: dict[int, str]
) -> bytes:
    """Render `sections` as an HTML page. `svgs` maps the `id()` of each figure to its SVG."""
    import jinja2

    # Each SVG numbers its clipping paths from one, and they must differ within a page.
    inline_svgs = {
        key: re.sub(r'((?:id="|clip-path="url\(#)clip)', rf"\g<1>{i}-", svg)
        for i, (key, svg) in enumerate(svgs.items())
    }
    template: jinja2.Template = jinja2.Template(assets.read_asset("report.html"), autoescape=True)
    return template.render(
        title=scenario.study.title or scenario.source.title,
        kind=subtitle,
        sections=sections,
        table=table_rendering.to_html,
        picture=lambda figure: inline_svgs[id(figure)],
    ).encode()
