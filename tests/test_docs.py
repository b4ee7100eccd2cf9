"""Tests the manual's examples, links and stated limits, and the generated API reference."""

import inspect
import re
import subprocess
import sys
import tomllib
from collections import Counter
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import bayes_core as bc
from bayes_core import limits
from bayes_core.formatting import format_interval
from bayes_core.priors.prior_base import Prior
from bayes_ui import notebook
from bayes_ui.lessons import step_controls
from bayes_ui.lessons.builtin_lessons import BUILTIN_LESSONS
from bayes_ui.lessons.step_views import VIEWS
from bayes_ui.session import jobs
from docs.scripts import generate_reference as reference

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
REFERENCE_NAMES = [name for names in reference.NAMES_BY_TOPIC.values() for name in names.split()]
REFERENCE_METHODS = [
    f"{class_names.split()[0]}.{member}"
    for class_names, members in reference.MEMBERS_BY_CLASSES.items()
    for member in members.split()
    if reference.is_method(class_names.split()[0], member)
]
REFERENCE_CALLABLES = [
    name for name in REFERENCE_NAMES + REFERENCE_METHODS if callable(reference.resolve_name(name))
]


def read_page(page):
    return (ROOT / page).read_text(encoding="utf-8")


def extract_examples(page):
    return re.findall(r"```python\n(.*?)```", read_page(page), re.DOTALL)


def run_examples(page):
    namespace = {"__name__": __name__}
    for block in extract_examples(page):
        exec(block, namespace)
    return namespace


def extract_prose(page):
    return re.sub(r"```.*?```", "", read_page(page), flags=re.DOTALL)


def extract_anchors(page):
    """Return GitHub's anchors for the headings of `page`. Duplicates get a numeric suffix."""
    headings = re.findall(r"^#+ (.*)", extract_prose(page), re.MULTILINE)
    slug_counts = Counter(re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings)
    return {
        f"{slug}-{index}" if index else slug for slug, count in slug_counts.items() for index in range(count)
    }


@pytest.mark.parametrize("page", ["README.md", "docs/guides/python.md", "docs/guides/notebooks.md"])
@pytest.mark.slow
def test_examples_run_and_give_expected_estimate(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_examples(page)["post"].coefficients().at["wt", "estimate"] == pytest.approx(-4.158, abs=1e-3)


def test_teaching_guide_saves_lesson_and_lists_all_views_and_controls(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scenario, text = run_examples("docs/guides/teaching.md")["scenario"], read_page("docs/guides/teaching.md")
    assert "When will the data rebel?" in Path("week1.html").read_text(encoding="utf-8")
    names = [
        *BUILTIN_LESSONS,
        *VIEWS,
        *step_controls.get_available_controls(scenario.with_models(prior="g", model_prior="bernoulli")),
    ]
    assert [name for name in names if f"`{name}`" not in text and not re.search("^script|[1-9]", name)] == []


@pytest.mark.slow
def test_worked_study_runs_and_exports_record_and_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = run_examples("docs/guides/worked-study.md")
    (arguments,) = re.findall(r"^    bayes-lab (.*)", read_page("docs/guides/worked-study.md"), re.MULTILINE)
    subprocess.run([sys.executable, "-m", "bayes_ui.server.launcher", *arguments.split()], check=True)
    result = namespace["post"].answers([namespace["study"].question]).iloc[0]
    assert format_interval(result["lower"], result["upper"]) in Path("report.html").read_text(
        encoding="utf-8"
    )
    record = Path("record.html").read_text(encoding="utf-8")
    assert all(phrase in record for phrase in ("Answers: Physiotherapist", "No outcome data were in view"))


def test_example_comments_match_returned_fields(tmp_path, monkeypatch):
    """A comment that ends in a list of names lists the result's columns, labels or attributes."""
    monkeypatch.chdir(tmp_path)
    namespace, checked_count = run_examples("docs/guides/python.md"), 0
    pattern = r"^([\w.]+(?:\(.*\))?)  # (?:.*: )?((?:[a-z_]+(?: \(.*?\))?, )+[a-z_]+)(?: \(.*\))?$"
    for code, comment in re.findall(
        pattern, "".join(extract_examples("docs/guides/python.md")), re.MULTILINE
    ):
        result, documented_names = eval(code, namespace), re.sub(r" \(.*?\)", "", comment).split(", ")
        if hasattr(result, "keys"):
            assert list(result.keys()) == documented_names, code
        else:
            assert all(hasattr(result, name) for name in documented_names), code
        checked_count += 1
    assert checked_count >= 9


def test_architecture_example_registers_prior(monkeypatch):
    monkeypatch.setattr(Prior, "registry", dict(Prior.registry))
    run_examples("docs/architecture.md")
    scenario = bc.from_link(bc.to_link(bc.example("mtcars").with_models(prior="risk")))
    assert scenario.compare().inclusion.tolist() == bc.compare(scenario.data, bc.GPrior(9)).inclusion.tolist()


def test_manual_uses_only_exported_names():
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    assert set(re.findall(r"\bbc\.(\w+)", text)) <= {*bc.__all__, "__version__"}


def test_changelog_starts_with_current_version():
    assert read_page("CHANGELOG.md").split("## ")[1].startswith(bc.__version__)


@pytest.mark.parametrize(
    ("function", "page", "table_header"),
    [
        (bc.read_table, "docs/reference/table-files.md", "| Argument"),
        (bc.compare, "docs/guides/python.md", "| Option"),
    ],
)
def test_option_table_lists_all_keyword_parameters(function, page, table_header):
    rows = read_page(page).partition(table_header)[2].partition("\n\n")[0]
    documented = re.findall(r"`(\w+)[=`]", " ".join(re.findall(r"^\| (.*?) \|", rows, re.MULTILINE)))
    parameters = inspect.signature(function).parameters.values()
    assert set(documented) == {
        parameter.name for parameter in parameters if parameter.kind == parameter.KEYWORD_ONLY
    }


def test_documented_limits_match_constants():
    limits_section = read_page("docs/reference/formats.md").partition("## Limits")[2]
    for phrase in (
        f"{limits.MAX_FILE_BYTES // 10**6} MB, {limits.MAX_TABLE_CELLS // 10**6} million cells",
        f"{limits.MAX_TABLE_COLUMNS:,} columns",
        f"| A link | {limits.MAX_LINK_CHARACTERS:,} characters",
        f"expanding to {limits.MAX_LINK_EXPANDED_BYTES // 1000} kB",
        f"{limits.MAX_FORMULA_CHARACTERS:,} characters, {limits.MAX_DESIGN_COLUMNS} design columns",
        f"powers to ±{limits.MAX_POWER}",
        f"| Guesses | {limits.MAX_GUESSES:,};",
        f"| {limits.MAX_SAMPLED_TERMS} free terms",
        f"| {jobs.TIMEOUT_SECONDS} seconds a search",
    ):
        assert phrase in limits_section


def test_every_public_name_has_a_docstring():
    objects = {name: getattr(bc, name) for name in bc.__all__}
    public_objects = {
        name: value for name, value in objects.items() if inspect.isclass(value) or inspect.isfunction(value)
    }
    for name, cls in [(name, value) for name, value in public_objects.items() if inspect.isclass(value)]:
        for member in dir(cls):
            attribute = inspect.getattr_static(cls, member, None)
            function = getattr(attribute, "fget", None) or getattr(attribute, "func", None) or attribute
            if not member.startswith("_") and getattr(function, "__module__", "").startswith("bayes_core"):
                public_objects[f"{name}.{member}"] = getattr(cls, member)
    assert "Posterior.predict" in public_objects
    assert [name for name, value in public_objects.items() if not inspect.getdoc(value)] == []


def test_reference_is_up_to_date():
    is_current = read_page(reference.OUTPUT_PATH) == reference.build_reference()
    assert is_current, "Run `python -m docs.scripts.generate_reference`."


def test_reference_lists_every_export_once():
    assert len(REFERENCE_NAMES) == len(set(REFERENCE_NAMES))
    notebook_names = {name for name in REFERENCE_NAMES if name.startswith("notebook.")}
    assert notebook_names == {f"notebook.{name}" for name in notebook.__all__}
    assert {name.partition(".")[0] for name in set(REFERENCE_NAMES) - notebook_names} == set(bc.__all__)


def test_shared_methods_have_same_parameters_in_every_class():
    for class_names, members in reference.MEMBERS_BY_CLASSES.items():
        owner, *other_classes = class_names.split()
        for method in [member for member in members.split() if reference.is_method(owner, member)]:
            expected = reference.get_parameters(reference.resolve_name(f"{owner}.{method}"))
            for name in [f"{class_name}.{method}" for class_name in other_classes]:
                assert reference.get_parameters(reference.resolve_name(name)) == expected, name


@pytest.mark.parametrize("name", REFERENCE_CALLABLES)
def test_docstring_matches_signature(name):
    value = reference.resolve_name(name)
    assert inspect.getdoc(value)
    if inspect.isclass(value) and not reference.has_public_constructor(value):
        # The reference prints no constructor for an exception or a result. A result documents attributes.
        assert issubclass(value, Exception) or reference.get_entries(value, "attributes")
        return
    documented_names = [name.lstrip("*") for name, _, _ in reference.get_entries(value, "parameters")]
    if value is bc.Scenario:
        # Its signature is `**fields`, which accepts the fields of its parts and the selected judgements.
        expected_names = {*value.part_name_by_field, *bc.example("mtcars").judgement_fields}
    else:
        expected_names = {parameter.name for parameter in reference.get_parameters(value)}
    assert sorted(documented_names) == sorted(expected_names)
    if not inspect.isclass(value):
        returns_value = inspect.signature(value).return_annotation not in (None, "None")
        assert bool(reference.get_entries(value, "returns")) == returns_value


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "CHANGELOG.md", ROOT / "docs/guides/course.ipynb"], ids=lambda page: page.name
)
def test_links_and_anchors_resolve(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", extract_prose(page)):
        relative_path, _, anchor = link.partition("#")
        target = page.parent / relative_path if relative_path else page
        assert target.exists(), link
        assert not anchor or anchor in extract_anchors(target), link


@pytest.mark.parametrize(
    ("system", "machine"), [("linux", "x86_64"), ("darwin", "x86_64"), ("darwin", "arm64")]
)
def test_pinned_requirements_satisfy_declared_dependencies(system, machine):
    def parse_requirements(lines):
        platform = {"sys_platform": system, "platform_machine": machine}
        return [
            requirement
            for requirement in map(Requirement, lines)
            if not requirement.marker or requirement.marker.evaluate(platform)
        ]

    lines = (ROOT / "requirements.txt").read_text().splitlines()
    pinned = parse_requirements(line for line in lines if not line.startswith("#"))
    versions = {pin.name: next(iter(pin.specifier)).version for pin in pinned}
    assert len(versions) == len(pinned)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for declared in parse_requirements(project["dependencies"]):
        assert versions[declared.name] in declared.specifier
