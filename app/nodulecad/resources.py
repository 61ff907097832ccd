"""Where the files that ship with the package lie."""

from functools import cache
from pathlib import Path
from typing import Literal


@cache
def shipped_folder(name: Literal["models", "migrations"]) -> Path:
    """The folder inside an installed wheel, or at the root of a checkout."""
    package = Path(__file__).resolve().parent
    installed = package / "_data" / name
    return installed if installed.is_dir() else package.parents[1] / name
