import importlib
from pathlib import Path

import pytest


@pytest.fixture
def benchmark_script(monkeypatch):
    """benchmarks/questions.py, whose solver loop and classifier give the published figures."""
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module("questions")
