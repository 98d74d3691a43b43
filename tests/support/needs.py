"""What some tests need from outside the project."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"
GIT_SERVER = ["--with", "gitpython==3.2.1", "mcp-server-git@2026.10.19"]
"""Arguments for `uvx`. GitPython 3.3 needs Git 2.52, which few systems have."""


def missing(reason):
    """Skip a test that lacks a program or a download. CI installs them all, so there the test fails."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def shared(path=""):
    """Return a path in the reference data beside the checkout. A public clone has none, and skips even in CI."""
    if not SHARED.exists():
        pytest.skip("needs the reference data in ../shared")
    if not (SHARED / path).exists():
        pytest.fail(f"The reference data lacks ../shared/{path}")
    return SHARED / path


def program(name):
    return shutil.which(name) or missing(f"needs `{name}` on PATH")
