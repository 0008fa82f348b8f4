"""The transcript of a text agent's episode, and its file."""

import json
from pathlib import Path
from typing import Literal, TypedDict

import msgspec

from topojax.io.files import write_text
from topojax.io.schema import SchemaError, convert, read_json

TRANSCRIPTS, FORMAT = "transcripts", 1
_MAX_BYTES = 2**30


class Message(TypedDict):
    """One turn of a conversation, as chat models take it."""

    role: Literal["user", "assistant"]
    content: str


class _Format(msgspec.Struct):
    format: int


class Transcript(_Format):
    """Prompts and replies take turns in `messages`, beginning with a prompt."""

    world: int  # its row of `results.csv`
    episode: int
    messages: list[Message]
    outcome: dict[str, float] | None = None  # `return`, `length` and `success`, once it has ended


def path_of(folder: Path, world: int, episode: int) -> Path:
    return folder / TRANSCRIPTS / f"world-{world}-episode-{episode}.json"


def save_transcript(folder: Path, transcript: Transcript) -> None:
    text = json.dumps(msgspec.to_builtins(transcript), indent=1)  # ASCII, whatever a reply holds
    write_text(path_of(folder, transcript.world, transcript.episode), text + "\n")


def load_transcript(path: Path) -> Transcript:
    try:
        content = read_json(path, "a transcript", _MAX_BYTES)
        if (version := convert(content, _Format).format) <= FORMAT:
            return convert(content, Transcript)
    except ValueError as error:
        cause = f"{path} is damaged: {error}" if isinstance(error, SchemaError) else error
        raise ValueError(f"{cause}; delete that file to play its episode again") from None
    raise ValueError(
        f"{path} has format {version}, newer than the format {FORMAT} that this release reads; "
        "upgrade topojax"
    )
