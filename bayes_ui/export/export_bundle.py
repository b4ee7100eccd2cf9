"""These functions build the downloadable files, and the ZIP archive of all of them."""

import io
import re
import zipfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import bayes_core as bc
from bayes_core.app_api import serialize_scenario, study_planning
from bayes_ui.export import analysis_report, elicitation_record, sampler_code
from bayes_ui.export.html_document import Section, render_document, render_svg
from bayes_ui.export.python_script import SCENARIO_FILE, generate_script
from bayes_ui.session import worker_tasks
from bayes_ui.session.worker_tasks import CachedComparison
from bayes_ui.views import table_rendering

DRAW_COUNT = 10_000

_REPORT_SUBTITLE = "A Bayesian linear regression."
_RECORD_SUBTITLE = "The record of a prior's elicitation."


def _render_svgs(sections: list[Section]) -> dict[int, str]:
    return {id(figure): render_svg(figure) for section in sections for figure in section.figures}


def build_report_html(scenario: bc.Scenario, models: CachedComparison | None) -> bytes:
    """Render the analysis report as HTML. `models` is the finished model comparison, if there is one."""
    sections = analysis_report.build_report_sections(scenario, models)
    return render_document(scenario, _REPORT_SUBTITLE, sections, _render_svgs(sections))


def build_record_html(scenario: bc.Scenario) -> bytes:
    """Render the elicitation record as HTML."""
    sections = elicitation_record.build_record_sections(scenario)
    return render_document(scenario, _RECORD_SUBTITLE, sections, _render_svgs(sections))


def write_documents(scenario: bc.Scenario, report_path: Path | None, record_path: Path | None) -> None:
    """Write each document whose path is not None, for the command line. The report runs the model search."""
    if record_path:
        record_path.write_bytes(build_record_html(scenario))
    if report_path:
        models = None
        with suppress(bc.InputError):  # The report's Models section states the error.
            models = CachedComparison(worker_tasks.build_search_plan(scenario).run())
        report_path.write_bytes(build_report_html(scenario, models))


def build_draws_csv(scenario: bc.Scenario) -> bytes:
    """Return `DRAW_COUNT` posterior draws as CSV, with a fixed seed."""
    return table_rendering.to_csv(scenario.fit().sample(DRAW_COUNT, seed=1))


def build_assurance_csv(scenario: bc.Scenario) -> bytes:
    """Return the assurance and power by sample size as CSV."""
    return table_rendering.to_csv(study_planning.compute_sample_size(scenario).table)


def encode_text(generate: Callable[[bc.Scenario], str], scenario: bc.Scenario) -> bytes:
    """Return `generate(scenario)` encoded as UTF-8."""
    return generate(scenario).encode()


def build_zip(scenario: bc.Scenario, models: CachedComparison | None) -> bytes:
    """Build a ZIP archive of every export, with tables as CSV and charts as SVG, but no hidden responses."""
    buffer = io.BytesIO()
    with (
        zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zip_file,
        ThreadPoolExecutor(1) as executor,
    ):
        # For a wide model, writing and compressing the draws takes as long as all the rest.
        draws_future = executor.submit(_write_draws, zip_file, scenario)
        files = _build_files(scenario, models)
        draws_future.result()
        for name, content in files.items():
            zip_file.writestr(name, content)
    return buffer.getvalue()


def _write_draws(zip_file: zipfile.ZipFile, scenario: bc.Scenario) -> None:
    if not scenario.is_blind:
        zip_file.writestr("draws.csv", build_draws_csv(scenario))


def _build_files(scenario: bc.Scenario, models: CachedComparison | None) -> dict[str, bytes]:
    sections = analysis_report.build_report_sections(scenario, models)
    svgs = _render_svgs(sections)
    files = {
        SCENARIO_FILE: serialize_scenario(scenario, include_responses=not scenario.hide_responses),
        "report.html": render_document(scenario, _REPORT_SUBTITLE, sections, svgs),
    }
    if not scenario.is_blind:
        files["analysis.py"] = generate_script(scenario).encode()
    if elicitation_record.has_elicitation(scenario):
        files["record.html"] = build_record_html(scenario)
    if scenario.informative and any(judgements.was_interviewed for judgements in scenario.all_judgements):
        files |= {
            "prior.stan": sampler_code.generate_stan_code(scenario).encode(),
            "prior_pymc.py": sampler_code.generate_pymc_code(scenario).encode(),
        }
    for section in sections:
        files |= {
            f"tables/{name}.csv": table_rendering.to_csv(table) for name, table in section.tables.items()
        }
    figures = (figure for section in sections for figure in section.figures)
    for figure_number, figure in enumerate(figures, 1):
        name = "-".join(re.findall("[a-z0-9]+", figure.title.lower()))[:60]
        files[f"charts/{figure_number:02}-{name}.svg"] = svgs[id(figure)].encode()
    return files
