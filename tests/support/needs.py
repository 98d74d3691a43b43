"""What some tests need from outside the project. Without it they skip, except in CI, where they fail."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"


def missing(reason):
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def shared(path=""):
    """A file or folder of the reference data beside the checkout."""
    if not (SHARED / path).exists():
        missing(f"needs the reference data in ../shared/{path}")
    return SHARED / path


def program(name):
    return shutil.which(name) or missing(f"needs `{name}` on PATH")
