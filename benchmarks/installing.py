"""Virtual environments for the benchmarks whose packages the project does not depend on."""

import os
import subprocess
import sys
import venv
from collections.abc import Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import NoReturn

ROOT = Path(__file__).resolve().parents[1]


def has_versions(packages: Mapping[str, str]) -> bool:
    try:
        return all(metadata.version(name) == version for name, version in packages.items())
    except metadata.PackageNotFoundError:
        return False


def rerun_in(folder: str, *installations: Sequence[str | Path]) -> NoReturn:
    """Run this script again in a virtual environment, after `pip install` of each in turn."""
    if sys.version_info < (3, 12):
        sys.exit("Navix 4 needs Python 3.12 or later; run this script with such a Python")
    venv.create(ROOT / folder, with_pip=True)
    python = ROOT / folder / ("Scripts" if os.name == "nt" else "bin") / "python"
    for arguments in installations:
        install = [python, "-m", "pip", "install", "-q", "--no-warn-conflicts", *arguments]
        subprocess.run(install, check=True)
    sys.exit(subprocess.run([python, *sys.argv]).returncode)
