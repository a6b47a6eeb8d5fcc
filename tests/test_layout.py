"""Data flows one way through the package, and nothing heavy loads before it is needed."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import tailcause

ROOT = Path(tailcause.__file__).parent
LAYERS = (
    ("_types", "errors"),
    ("datasets", "data"),
    ("inference", "estimands"),
    ("learners",),
    ("results",),
    ("diagnostics",),
    ("extremes",),
    ("families", "robust"),
    ("nuisance",),
    ("structural", "dose", "heterogeneous", "attribution", "quantiles"),
    ("report",),
    ("cli",),
    ("__main__",),
)
RANK = {folder: rank for rank, folders in enumerate(LAYERS) for folder in folders}
LAZY_EXCEPTIONS = {("results/base.py", "report")}  # a result's plot() and report()


def imported_folders(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (
            name.split(".")[1] for name in names if name.startswith("tailcause.") and name.split(".")[1] in RANK
        )


def test_a_folder_imports_only_from_those_before_it():
    wrong = []
    for path in set(ROOT.rglob("*.py")) - {ROOT / "__init__.py"}:
        name = path.relative_to(ROOT)
        own = name.parts[0].removesuffix(".py")
        wrong += [
            (name.as_posix(), other) for other in imported_folders(path) if other != own and RANK[other] >= RANK[own]
        ]
    assert set(wrong) == LAZY_EXCEPTIONS


def test_the_package_and_the_help_load_no_numerical_library():
    code = "import sys, tailcause.cli.app; print({'numpy', 'pandas', 'jax', 'scipy', 'matplotlib'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.strip() == "set()"


@pytest.mark.parametrize("name", tailcause.__all__)
def test_every_public_name_is_documented(name):
    assert getattr(tailcause, name).__doc__
    assert f"`{name}" in (Path(__file__).parents[1] / "docs" / "api.md").read_text(encoding="utf-8")
