import errno
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from topojax.io import files
from topojax.io.text import read_text
from topojax.runs.folder import claimed


@given(
    st.text("ab ,.#@·é€’\n", max_size=40),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_text_comes_back_from_every_encoding_and_line_end(tmp_path, text, encoding, newline):
    for encoding_ in encoding, "cp1252":
        text = text.replace("é", "é ")  # in Windows-1252, é before two signs spells UTF-8
        (tmp_path / "t").write_text(text, encoding_, newline=newline)
        assert read_text(tmp_path / "t", "a note", 1024) == text


def test_accents_that_macos_stores_apart_are_composed(tmp_path):
    (tmp_path / "t").write_text("e\u0301", "utf-8")
    assert read_text(tmp_path / "t", "a note", 1024) == "é"


def test_a_file_beyond_the_limit_is_refused_with_it(tmp_path):
    (tmp_path / "t").write_bytes(b"a" * 1025)
    with pytest.raises(ValueError, match="t is larger than 1 KiB, the limit of a note"):
        read_text(tmp_path / "t", "a note", 1024)


@pytest.mark.parametrize("write", [files.require_writable, lambda path: files.write_text(path, "")])
def test_a_file_in_the_way_of_a_folder_is_named(tmp_path, write):
    (tmp_path / "a").touch()
    message = f"cannot write {tmp_path / 'a/b/c'}: {tmp_path / 'a'} is a file, not a folder"
    with pytest.raises(OSError, match=re.escape(message)):
        write(tmp_path / "a/b/c")


@pytest.mark.parametrize(
    ("owner", "name", "code"), [(Path, "open", errno.EACCES), (os, "fsync", errno.ENOSPC)]
)
def test_a_folder_that_refuses_a_file_is_named(tmp_path, monkeypatch, owner, name, code):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    message = f"cannot write {tmp_path / 'a'}: {os.strerror(code)} in {tmp_path}"
    with monkeypatch.context() as patch, pytest.raises(OSError, match=re.escape(message)) as caught:
        patch.setattr(owner, name, refuse)
        files.write_text(tmp_path / "a", "text")
    assert caught.value.errno == code and list(tmp_path.iterdir()) == []


WRITER = """
import runpy, sys
with runpy.run_path(sys.argv[1])["atomic_write"](sys.argv[2]):
    print(flush=True)
    input()
"""


def test_a_run_removes_a_partial_file_once_its_writer_is_killed(tmp_path):
    (tmp_path / ".own.partial").touch()
    command = [sys.executable, "-c", WRITER, files.__file__, tmp_path / "progress" / "0.run"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        with claimed(tmp_path, "train"):
            assert len(list(tmp_path.glob("progress/*.partial"))) == 1
        writer.kill()
    with claimed(tmp_path, "train"):
        assert list(tmp_path.rglob("*.partial")) == [tmp_path / ".own.partial"]


def test_a_write_outside_a_run_removes_partial_files_beside_it(tmp_path):
    (tmp_path / ".7.bank.0123456789ab.partial").write_text("of a world in the cache")
    with files.atomic_write(tmp_path / "8.bank", durable=False):
        pass
    assert list(tmp_path.iterdir()) == [tmp_path / "8.bank"]


def test_a_folder_appears_whole_or_not_at_all(tmp_path):
    with pytest.raises(KeyError), files.atomic_folder(tmp_path / "a") as folder:
        (folder / "half").touch()
        raise KeyError
    assert list(tmp_path.iterdir()) == []
    (tmp_path / "a").mkdir()
    with files.atomic_folder(tmp_path / "a") as folder:
        (folder / "whole").touch()
        assert files.is_partial(folder) and list((tmp_path / "a").iterdir()) == []
    assert sorted(tmp_path.rglob("*")) == [tmp_path / "a", tmp_path / "a" / "whole"]


def test_a_folder_replaces_nothing(tmp_path, monkeypatch):
    with pytest.raises(OSError, match="not empty"), files.atomic_folder(tmp_path / "a"):
        files.write_text(tmp_path / "a" / "theirs", "written meanwhile")
    assert sorted(tmp_path.rglob("*")) == [tmp_path / "a", tmp_path / "a" / "theirs"]
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path / "empty")
    for path, cause in ("../a", "is not empty"), ("../a/theirs", "is a file"), (".", "working"):
        with pytest.raises(FileExistsError, match=cause), files.atomic_folder(path):
            pass


def test_a_partial_folder_is_removed_once_its_writer_is_killed(tmp_path):
    script = WRITER.replace("atomic_write", "atomic_folder")
    command = [sys.executable, "-c", script, files.__file__, tmp_path / "a"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        files.remove_partial_files(tmp_path)
        (left,) = tmp_path.iterdir()
        writer.kill()
    (left / "half").touch()
    files.write_text(tmp_path / "b", "")
    assert list(tmp_path.iterdir()) == [tmp_path / "b"]
