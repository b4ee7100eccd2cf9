"""Generate docs/reference/api.md from the NumPy-style docstrings of the public API.

Run it from the repository root with `python -m docs.scripts.generate_reference`. Every name in the output is
a compatibility promise, so the tables below list the names explicitly.
"""

import inspect
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

import griffe

import bayes_core as bc
from bayes_ui import notebook

type Entry = tuple[str, str, str]  # The name, the type and the description.

OUTPUT_PATH = Path(__file__).parents[1] / "reference" / "api.md"
LINE_WIDTH = 120

INTRODUCTION = """\
<!-- Generated from the docstrings by `python -m docs.scripts.generate_reference`. Do not edit. -->

# API reference

This page lists the public Python API. The [Python guide](../guides/python.md) shows it by example, and states
the conventions that apply throughout. The names assume these imports:

```python
import bayes_core as bc
from bayes_ui import notebook
```"""

# The names are relative to `bayes_core`, except those that start with "notebook.".
NAMES_BY_TOPIC = {
    "Data": "read_table sheet_names ReadingOptions ColumnOptions Regression Predictors Filter",
    "Priors": "PseudoObservations Pool weak_prior GPrior ZellnerSiow HyperG HoffPrior EmpiricalBayes BIC",
    "Fitting": "fit prior_alone data_alone Posterior PooledPosterior Belief Summary",
    "Questions and cases": "Question group_slopes level_pairs path_along extrapolation extrapolated",
    "Model comparison": "compare ModelComparison goodness compare_fits FitComparison",
    "Elicitation": """suggest_cases prior_from_answers review Review sigma_from_largest largest_from_sigma
        d_from_range range_from_d at_sigma0""",
    "Sample size": "assurance sample_size SampleSize",
    "Diagnostics": """check Check sensitivity Sensitivity guess_influence prior_share leave_one_out
        predictive_check""",
    "Scenarios": """Scenario example EXAMPLES scenario_of save_scenario load_scenario to_link from_link Source
        Range Guess Expert Study Participant Planning Lesson Step ModelSettings PictureSettings""",
    "Interviews": """experts.with_expert interview.with_answer interview.with_noise remote.invitation
        remote.merged log_changes""",
    "Notebooks": """notebook.picture notebook.coefficients notebook.densities notebook.question
        notebook.models notebook.inclusion notebook.sensitivity notebook.assurance notebook.save_lesson
        notebook.open_app notebook.App""",
    "Errors and findings": """InputError AmbiguousNumberError AmbiguousDateError StrayWordError
        DoubtfulRowError NotConvergedError Finding""",
}

# If a key names several classes, they share the members, which are printed under the first class only.
MEMBERS_BY_CLASSES = {
    "ReadingOptions": "with_column",
    "Regression Predictors": "n dropped describe_rows",
    "PseudoObservations": "replace",
    "Posterior PooledPosterior Belief ModelComparison": """data predict exceedance p_above contrast difference
        answers score""",
    "Posterior PooledPosterior Belief": "coefficients variance precision sigma r_squared sample",
    "Posterior PooledPosterior": "prior_mean log_marginal notes findings summary to_arviz",
    "PooledPosterior": "weights",
    "Summary": "residuals coefficients sigma r_squared",
    "ModelComparison": """inclusion inclusion_error best median_model notes findings top terms sizes
        coefficients moments log_marginal trace""",
    "FitComparison": "table difference error winner notes findings",
    "Review": "flat nearly_collinear reversed contradicted notes findings",
    "SampleSize": "table ceiling smallest notes findings",
    "Check": "guesses noise_p_value notes findings",
    "Sensitivity": "estimate lower upper inclusion probability bound tipping_points notes findings",
    "Scenario": """table data prior question cases test_table unfinished fit compare with_question with_models
        with_picture with_guess with_pin as_pinned revealed""",
    """Scenario Source Range Guess Expert Study Participant Planning Lesson Step ModelSettings PictureSettings
        Question Filter ReadingOptions ColumnOptions""": "replace",
    "Source": "account of read reread",
    "notebook.App": "url stop",
    "InputError": "columns guess line",
    "Finding": "kind columns guesses figures expert",
}

# Only the package itself passes these parameters. Each must be keyword-only or last in its signature.
INTERNAL_PARAMETERS = {
    "PseudoObservations": "stated_ranges",
    "Source": "digest whole_digest fingerprint from_format_1 from_format_2 rows",
    "log_changes": "kind",
}
# These replace the names of types that are not exported.
PUBLIC_TYPE_NAMES = {
    "Fit": "Posterior or PooledPosterior",
    "PredictorGrid": "grid",
    "Prior": "prior",
    "Self": "same class",
} | dict.fromkeys(
    [
        "ArchivedPrior",
        "ExpertJudgements",
        "PlannedSize",
        "PriorLog",
        "ReferenceFit",
        "Revision",
        "TableSettings",
    ],
    "record",
)
CONSTANT_DESCRIPTIONS = {"EXAMPLES": "The names that `example` accepts"}


def resolve_name(name: str) -> object:
    """Return the object with the dotted `name`."""
    if name.startswith("notebook."):
        return attrgetter(name.removeprefix("notebook."))(notebook)
    return attrgetter(name)(bc)


def qualify_name(name: str) -> str:
    """Return a top-level `name` as user code writes it."""
    return name if name.startswith("notebook.") else f"bc.{name}"


def get_sections(value: object, section_kind: str) -> list[Any]:
    """Return the contents of the sections of one kind, such as "text", in the docstring of `value`."""
    sections = griffe.Docstring(inspect.getdoc(value) or "").parse("numpy", warnings=False)
    return [section.value for section in sections if section.kind.value == section_kind]


def get_description(value: object) -> str:
    """Return the free text of the docstring of `value`. A Notes section is for developers, and is omitted."""
    return "\n\n".join(get_sections(value, "text"))


def get_entries(value: object, section_kind: str) -> list[Entry]:
    """Return the entries of one docstring section, such as "parameters" or "returns"."""
    return [
        (getattr(entry, "name", ""), str(entry.annotation or ""), entry.description)
        for section in get_sections(value, section_kind)
        for entry in section
    ]


def get_parameters(value: object) -> list[inspect.Parameter]:
    """Return the parameters of the callable `value`, without `self` and without annotations."""
    parameters = inspect.signature(value).parameters.values()
    return [
        parameter.replace(annotation=parameter.empty) for parameter in parameters if parameter.name != "self"
    ]


def is_method(class_name: str, member: str) -> bool:
    """Return whether `member` is a method, as opposed to a field or a property."""
    return callable(getattr(resolve_name(class_name), member, None))


def has_public_constructor(cls: type) -> bool:
    """Return whether users instantiate `cls`, as opposed to receiving it as a result or an exception."""
    return not issubclass(cls, Exception) and bool(get_entries(cls, "parameters") or not get_parameters(cls))


def format_names(names: Iterable[str]) -> str:
    """Return `names` as code spans, separated by commas."""
    return ", ".join(f"`{name}`" for name in names if name)


def format_heading(name: str) -> str:
    """Return the heading of a top-level `name`. The prefix gives `Check` and `check` different anchors."""
    prefix = "class " if inspect.isclass(resolve_name(name)) else ""
    return f"{prefix}`{qualify_name(name)}`"


def format_link(name: str) -> str:
    """Return a link to the heading of a top-level `name`, using GitHub's rule for anchors."""
    anchor = re.sub(r"[^\w -]", "", format_heading(name)).lower().replace(" ", "-")
    return f"[`{name}`](#{anchor})"


def wrap_text(text: str, indent: str = "") -> str:
    """Return `text` as one paragraph, with `indent` before every line after the first."""
    return textwrap.fill(
        " ".join(text.split()),
        LINE_WIDTH,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def format_item(names: list[str], annotation: str, description: str) -> str:
    """Return the list item for a docstring entry. Paragraphs after the first keep their line breaks."""
    label = format_names(names)
    if annotation:
        type_name = re.sub(r"\w+", lambda word: PUBLIC_TYPE_NAMES.get(word[0], word[0]), annotation)
        label = f"{label} (*{type_name}*)" if label else f"*{type_name}*"
    first_paragraph, separator, remainder = description.partition("\n\n")
    return wrap_text(f"- {label}: {first_paragraph}", "  ") + separator + textwrap.indent(remainder, "  ")


def format_list(title: str, entries: list[Entry]) -> str:
    """Return a titled list, in which adjacent entries with the same type and description share one item."""
    groups = groupby(entries, key=lambda entry: entry[1:])
    items = [format_item([entry[0] for entry in group], *details) for details, group in groups]
    return f"**{title}**\n\n" + "\n".join(items)


def describe_attribute(cls: type, member: str) -> Entry:
    """Return the entry for a field from the docstring of `cls`, or for a property from its own docstring."""
    for names, type_name, description in get_entries(cls, "attributes") + get_entries(cls, "parameters"):
        if member in names.split(", "):
            return member, type_name, description
    attribute = getattr(cls, member)
    raises = [f"Raises `{error}`: {condition}" for _, error, condition in get_entries(attribute, "raises")]
    return member, "", "\n\n".join([get_description(attribute), *raises])


def render_docstring(name: str, label: str) -> Iterator[str]:
    """Yield the signature, description, parameters, return value and exceptions of the callable `name`."""
    value = resolve_name(name)
    if inspect.isclass(value) and not has_public_constructor(value):
        yield get_description(value)
        return
    internal_names = INTERNAL_PARAMETERS.get(name, "").split()
    parameters = [parameter for parameter in get_parameters(value) if parameter.name not in internal_names]
    yield f"```python\n{wrap_text(label + str(inspect.Signature(parameters)), '    ')}\n```"
    yield get_description(value)
    for section_kind in ("parameters", "returns", "raises"):
        if entries := [entry for entry in get_entries(value, section_kind) if entry[0] not in internal_names]:
            yield format_list(section_kind.capitalize(), entries)


def render_members(name: str) -> Iterator[str]:
    """Yield the attributes and methods of the class `name`, and links to those printed under another."""
    attributes, methods, shared_members = [], [], defaultdict(list)
    for class_names, members in MEMBERS_BY_CLASSES.items():
        owner, *other_classes = class_names.split()
        for member in members.split():
            if name in other_classes:
                shared_members[owner].append(member)
            elif name == owner and is_method(name, member):
                methods.append((member, other_classes))
            elif name == owner:
                attributes.append(describe_attribute(resolve_name(name), member))
    for owner, members in shared_members.items():
        yield wrap_text(f"Shared with {format_link(owner)}: {format_names(members)}.")
    if attributes:
        yield format_list("Attributes", attributes)
    for member, other_classes in methods:
        method_name = f"{name}.{member}"
        is_class_method = inspect.ismethod(resolve_name(method_name))
        yield f"#### `{method_name}`"
        yield from render_docstring(method_name, qualify_name(method_name) if is_class_method else member)
        if other_classes:
            yield wrap_text(f"Also a method of {format_names(other_classes)}.")


def render_reference() -> Iterator[str]:
    """Yield the Markdown blocks of the reference: the introduction, the index, and then each topic."""
    yield INTRODUCTION
    yield "## Index"
    yield "| Topic | Names |\n|---|---|\n" + "\n".join(
        f"| {topic} | {', '.join(map(format_link, names.split()))} |"
        for topic, names in NAMES_BY_TOPIC.items()
    )
    for topic, names in NAMES_BY_TOPIC.items():
        yield f"## {topic}"
        for name in names.split():
            yield f"### {format_heading(name)}"
            if name in CONSTANT_DESCRIPTIONS:
                yield wrap_text(f"{CONSTANT_DESCRIPTIONS[name]}: {format_names(resolve_name(name))}.")
            else:
                yield from render_docstring(name, qualify_name(name))
                yield from render_members(name)


def build_reference() -> str:
    """Return the text of the reference page."""
    return "\n\n".join(render_reference()) + "\n"


if __name__ == "__main__":
    OUTPUT_PATH.write_text(build_reference(), encoding="utf-8", newline="\n")
