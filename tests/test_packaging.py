"""setup.cfg and pyproject.toml declare what the code imports."""

import ast
import configparser
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
FIRST_PARTY_MODULES = {"closedsets", "closedsets_core", "mr_jobs", "scripts", "tests"}
# Imported only to read a data frame that the caller has created with them.
CALLER_PROVIDED = {"pandas", "polars", "scipy"}
# This benchmark peer requires NumPy 1, so its script runs in a separate environment.
SEPARATELY_INSTALLED = {"pysubgroup"}


def read_requirements(*extras):
    config = configparser.ConfigParser(interpolation=None)
    config.read(ROOT / "setup.cfg")
    sections = [config["options"]["install_requires"]]
    sections += [config["options.extras_require"][extra] for extra in extras]
    return [Requirement(line) for section in sections for line in section.strip().splitlines()]


def list_imported_modules(directory):
    names = set()
    for path in (ROOT / directory).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                names.add(node.module)
    assert names
    return {name.partition(".")[0] for name in names}


@pytest.mark.parametrize(
    ("directory", "extras"),
    [
        ("lib", ["kernels"]),
        ("mr_jobs", []),
        ("closedsets", ["report", "sklearn"]),
        ("scripts", ["bench", "kernels", "spark"]),
        ("tests", ["kernels", "test"]),
    ],
)
def test_every_imported_package_is_declared(directory, extras):
    declared = {canonicalize_name(requirement.name) for requirement in read_requirements(*extras)}
    if directory not in ("scripts", "tests"):
        declared |= CALLER_PROVIDED
    # A package that is not installed is assumed to have the name of its module.
    providers = metadata.packages_distributions() | {"fim": ["pyfim"]}
    modules = list_imported_modules(directory) - FIRST_PARTY_MODULES - sys.stdlib_module_names
    undeclared = {
        module
        for module in modules - SEPARATELY_INSTALLED
        if not declared & set(map(canonicalize_name, providers.get(module, [module])))
    }
    assert undeclared == set()


def test_isolated_builds_use_the_same_compiler_as_checkouts():
    build_system = tomllib.loads((ROOT / "pyproject.toml").read_text())["build-system"]
    build_requirements = set(map(Requirement, build_system["requires"]))
    compiler = set(read_requirements("kernels")) - set(read_requirements())
    assert compiler
    assert compiler <= build_requirements
