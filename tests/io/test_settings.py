"""`--set`, and what `topojax build` does with it."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from topojax.cli import make_app
from topojax.cli.arguments import parse_settings
from topojax.worlds.recipe import CONFIG_FIELDS, resolve

NUMBERS = st.integers() | st.floats(allow_nan=False, allow_infinity=False)
TEXTS = st.text("a1 ,.='\"\\\n\0é😀", max_size=5)
VALUES = NUMBERS | st.booleans() | st.none() | TEXTS | st.tuples(NUMBERS, NUMBERS)


@given(VALUES)
def test_a_value_written_as_in_python_comes_back(value):
    found = parse_settings([f"a-key = {value!r}"])
    assert found == {"a_key": value} and type(found["a_key"]) is type(value)


@settings(max_examples=200)
@given(st.sampled_from(CONFIG_FIELDS), st.text("0159-+.,ejx_()[]{}:'\\ =\0Tif", max_size=8))
@example("size", "-" * 9999 + "1")
@example("size", "(" * 999)
@example("size", "[[1,2],3]")
@example("braid", "9" * 400)
@example("base", "'\\d'")
def test_any_text_gives_a_field_or_an_error_that_names_it(key, text):
    try:
        recipe = resolve("TopoJAX/Grid2D-v0", **parse_settings([f"{key}={text}"]))
    except ValueError as error:
        assert key in str(error) or "fit" in str(error)
    else:
        assert recipe.overrides == (key,)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("seeds=3", "seeds is not set with --set; use --seeds"),
        ("seed=3", "seed is not set with --set; use --seeds"),
        ("worlds=3", "worlds is not set with --set; use ids or map files"),
        ("source=3", "unknown field 'source'"),
    ],
)
def test_build_refuses_a_setting_that_is_one_of_its_arguments(tmp_path, setting, message):
    line = ["build", "TopoJAX/Maze-50-v0", "--set", setting, "--out", str(tmp_path / "a.bank")]
    with pytest.raises(ValueError, match=message):
        CliRunner().invoke(make_app(("build",)), line, catch_exceptions=False)


def test_build_finds_out_that_it_cannot_write_before_it_builds(tmp_path, monkeypatch):
    monkeypatch.setenv("TOPOJAX_CACHE", str(tmp_path / "cache"))
    (tmp_path / "file").touch()
    line = ["build", "TopoJAX/Maze-50-v0", "--out", str(tmp_path / "file" / "a.bank")]
    with pytest.raises(OSError, match="file is a file, not a folder"):
        CliRunner().invoke(make_app(("build",)), line, catch_exceptions=False)
    assert not (tmp_path / "cache").exists()
