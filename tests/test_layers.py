"""Checks the direction of imports, the size of packages, and what the app may know about the core."""

import ast
import graphlib
from collections import Counter
from pathlib import Path

import pytest

import bayes_core as bc
from bayes_core import app_api

ROOT = Path(__file__).parents[1]
LAYERS = {
    "bayes_core": "limits tolerances errors formatting rich_display array_utils frozen_record findings "
    "tunable_parameter io formula distributions families covariance data posterior engines model_selection "
    "priors inference elicitation study_design checks datasets scenario interactive teaching app_api",
    "bayes_ui": "web charts views session widgets controls lessons export layout server notebook",
}
CORE_FILES = list(ROOT.glob("bayes_core/**/*.py"))
PACKAGE_FILES = [*CORE_FILES, *ROOT.glob("bayes_ui/**/*.py")]
APP_FILES = [*ROOT.glob("bayes_ui/**/*.py"), *ROOT.glob("pages/*.py"), ROOT / "app.py"]
MAX_MODULES_PER_DIRECTORY = 16


def iter_nodes(path):
    return ast.walk(ast.parse(path.read_text(encoding="utf-8")))


def iter_imports(path):
    """Yield the full dotted name of everything that a file imports, at any depth."""
    for node in iter_nodes(path):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def get_module_name(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts)


@pytest.mark.parametrize("package", LAYERS)
def test_each_layer_imports_only_from_earlier_layers(package):
    order, violations = LAYERS[package].split(), []
    files = [path for path in (ROOT / package).rglob("*.py") if path != ROOT / package / "__init__.py"]
    for path in files:
        layer_index = order.index(get_module_name(path).split(".")[1])
        imported = [name for name in iter_imports(path) if name.startswith(f"{package}.")]
        violations += [
            (path.name, name) for name in imported if order.index(name.split(".")[1]) > layer_index
        ]
    assert len(files) > len(order)
    assert violations == []


def test_modules_have_no_import_cycle():
    """Imports inside functions and under TYPE_CHECKING count too."""
    modules = {get_module_name(path): path for path in PACKAGE_FILES}
    graph = {
        module: {name if name in modules else name.rpartition(".")[0] for name in iter_imports(path)}
        for module, path in modules.items()
    }
    assert "bayes_core.priors.prior_base" in graph["bayes_core.priors.linear_pool"]
    graphlib.TopologicalSorter(graph).prepare()


def test_module_names_are_unique_and_directories_are_small():
    paths = [path for path in PACKAGE_FILES if path.stem != "__init__"]
    assert [name for name, count in Counter(path.stem for path in paths).items() if count > 1] == []
    assert max(Counter(path.parent for path in paths).values()) <= MAX_MODULES_PER_DIRECTORY


def test_core_does_not_import_the_app_or_its_libraries():
    packages = {name.split(".")[0] for path in CORE_FILES for name in iter_imports(path)}
    assert "numpy" in packages
    assert not packages & {"bayes_ui", "streamlit", "altair"}


def test_app_uses_only_the_documented_api_and_all_of_app_api():
    names = {name for path in APP_FILES for name in iter_imports(path) if name.startswith("bayes_core.")}
    attributes = (node for path in APP_FILES for node in iter_nodes(path) if isinstance(node, ast.Attribute))
    names |= {f"bayes_core.{node.attr}" for node in attributes if getattr(node.value, "id", "") == "bc"}
    documented = {f"bayes_core.{name}" for name in (*bc.__all__, "__version__")}
    assert "bayes_core.fit" in names
    assert names - documented == {f"bayes_core.app_api.{name}" for name in app_api.__all__}


def iter_subclass_names(base):
    for subclass in base.__subclasses__():
        yield subclass.__name__
        yield from iter_subclass_names(subclass)


def find_prior_kind_tests(nodes):
    """Return the expressions that test a prior's class, directly or through an attribute that reveals it."""
    class_names = set(iter_subclass_names(app_api.Prior))
    tested, expressions = [], []
    for node in nodes:
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("isinstance", "issubclass"):
            tested.append(node.args[1])
        elif isinstance(node, ast.Compare):
            tested += node.comparators
        elif isinstance(node, ast.MatchClass):
            tested.append(node.cls)
        elif isinstance(node, ast.Attribute) and node.attr in ("is_weak", "is_pool", "members"):
            expressions.append(ast.unparse(node))
    for expression in tested:
        operands = [node for node in ast.walk(expression) if isinstance(node, ast.Name | ast.Attribute)]
        constructors = [node.func for node in ast.walk(expression) if isinstance(node, ast.Call)]
        if any(
            ast.unparse(node).split(".")[-1] in class_names for node in operands if node not in constructors
        ):
            expressions.append(ast.unparse(expression))
    return expressions


@pytest.mark.parametrize(
    "code",
    [
        "isinstance(prior, Pool)",
        "isinstance(prior, bc.GPrior | bc.HyperG)",
        "type(prior) is bc.PseudoObservations",
        "match prior:\n case bc.Pool(): pass",
        "'' in prior.members",
        "prior.is_weak",
    ],
)
def test_prior_kind_tests_are_detected(code):
    assert find_prior_kind_tests(ast.walk(ast.parse(code)))


def test_only_the_priors_package_tests_the_kind_of_a_prior():
    paths = [path for path in (*APP_FILES, *CORE_FILES) if path.parent.name != "priors"]
    assert [(path.name, tests) for path in paths if (tests := find_prior_kind_tests(iter_nodes(path)))] == []


def test_pages_access_a_table_only_through_its_overview():
    """The overview holds no value while responses are hidden. Lessons have their own, bundled data."""
    accessors = (
        "scenario.table",
        "current.table",
        "source.load",
        "source.account",
        "rows.table",
        "rows.reading",
    )
    allowed = {"file_upload.py": {"source.load"}}
    accessed = {}
    for path in (path for path in APP_FILES if path.parent.name != "lessons"):
        expressions = {ast.unparse(node) for node in iter_nodes(path) if isinstance(node, ast.Attribute)}
        if matches := {
            accessor for accessor in accessors if any(text.endswith(accessor) for text in expressions)
        }:
            accessed[path.name] = matches
    assert accessed == allowed
