"""Text agents: a function from a batch of conversations to replies, played from the host.

The same seed and replies give the same episode. So a run resumes by playing its transcripts
again, and asks only for the replies that they lack.
"""

import contextlib
import dataclasses
import inspect
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np

from topojax.core.environment import Environment
from topojax.evaluation import transcripts
from topojax.evaluation.agents import HostAgent, HostView
from topojax.evaluation.results import ResultRow
from topojax.evaluation.transcripts import Message, Transcript
from topojax.io.progress import Progress
from topojax.language.prompts import Prompts, prompts_for, require_text
from topojax.language.replies import NO_ACTION, shortened
from topojax.runs.termination import ExitOnTermination

TextFunction: TypeAlias = Callable[[list[list[Message]]], Sequence[str]]
_SAVE_EVERY = 20.0  # seconds between saves of the episodes that are under way


def is_text_function(function: Callable[..., object]) -> bool:
    """Whether it needs one argument, where a function of observations needs `obs` and `first`."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return False
    positional = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    if len(positional) > 1 and positional[1].name == "first":
        return False
    needed = [p for p in positional if p.default is p.empty]
    return len(needed) == 1 and not any(p.kind is p.VAR_POSITIONAL for p in parameters)


@dataclasses.dataclass
class _Episode:
    transcript: Transcript
    earlier: list[Message]  # of the lane's former episodes, where they are consecutive
    stored: list[Message]  # what an earlier run left
    saved: int  # messages in its file
    action: int = NO_ACTION

    @property
    def stored_next(self) -> str | None:
        count = len(self.transcript.messages)
        return self.stored[count]["content"] if count < len(self.stored) else None

    def conversation(self) -> list[Message]:
        """A copy, in which the end of an episode and the opening of the next are one message."""
        first, *later = (message.copy() for message in self.transcript.messages)
        if self.earlier:
            first["content"] = f"{self.earlier[-1]['content']}\n\n{first['content']}"
        return [*(message.copy() for message in self.earlier[:-1]), first, *later]


class TextAgent(HostAgent):
    """It plays only inside `running`."""

    def __init__(self, function: TextFunction) -> None:
        self.function = function
        if inspect.iscoroutinefunction(function):
            raise ValueError(
                f"the agent {self.name} is async; give a plain function, which may call asyncio.run"
            )

    def prepare(self, env: Environment) -> Environment:
        require_text(env)
        return env

    @contextlib.contextmanager
    def running(
        self, folder: Path | None, batch_size: int | None, boats: Sequence[bool], episodes: int
    ) -> Iterator[None]:
        """Around so many `episodes` in each world, of which `boats` says if it is a sea."""
        self._folder, self._batch_size, self._boats = folder, batch_size, boats
        self._episodes: dict[int, _Episode] = {}  # the latest of each lane
        self._replies, self._unread = Counter[int](), Counter[int]()  # by world
        self._save_at = time.monotonic() + _SAVE_EVERY
        if folder and (
            kept := len(list((folder / transcripts.TRANSCRIPTS).glob("world-*[0-9].json")))
        ):
            print(f"Keeping {kept} transcripts; another model needs a new out.", file=sys.stderr)
        try:
            with ExitOnTermination(), Progress("Episodes", episodes * len(boats)) as self._progress:
                yield
        except BaseException as error:
            if folder:
                self._save_all()
                error.add_note(f"The replies so far are in {folder}, and are not asked for again.")
            raise

    def begin(self, env: Environment, params: object, consecutive: bool) -> None:
        self._prompts: Prompts = prompts_for(env, params)
        self._consecutive = consecutive

    def ask(self, view: HostView) -> np.ndarray:
        obs, lanes = np.asarray(view.obs), np.flatnonzero(view.live).tolist()
        for lane in np.flatnonzero(view.first).tolist():
            self._open(lane, int(view.worlds[lane]), int(view.episodes[lane]), obs[lane])
        asked = []
        for episode in (self._episodes[lane] for lane in lanes):
            if (reply := episode.stored_next) is None:
                asked.append(episode)
            else:
                self._hear(episode, reply)
        size = self._batch_size or len(view.live)
        for start in range(0, len(asked), size):
            self._call(asked[start : start + size])
        actions = np.full(len(view.live), NO_ACTION, np.int32)
        actions[lanes] = [self._episodes[lane].action for lane in lanes]
        return actions

    def observe(self, view: HostView, metrics: Callable[[], Mapping[str, np.ndarray]]) -> None:
        obs, ended = np.asarray(view.obs), None if view.live.all() else metrics()
        for lane, episode in self._episodes.items():
            if episode.transcript.outcome is not None:
                continue
            if ended is None or view.live[lane]:
                self._tell(episode, self._prompts.after(episode.action, obs[lane]))
                continue
            success = bool(ended["success"][lane])
            self._tell(episode, self._prompts.after(episode.action, obs[lane], success))
            episode.transcript.outcome = {
                "return": round(float(ended["return"][lane]), 6),
                "length": int(ended["length"][lane]),
                "success": int(success),
            }
            self._save(episode)
            self._progress.advance()

    def columns(self, world: int) -> ResultRow:
        return {"frozen_no_action": round(self._unread[world] / self._replies[world], 6)}

    def _open(self, lane: int, world: int, number: int, view: np.ndarray) -> None:
        path = self._folder and transcripts.path_of(self._folder, world, number)
        stored = transcripts.load_transcript(path).messages if path and path.exists() else []
        earlier = self._episodes[lane].conversation() if self._consecutive and number else []
        transcript = Transcript(transcripts.FORMAT, world, number, [])
        episode = self._episodes[lane] = _Episode(transcript, earlier, stored, len(stored))
        prompts = self._prompts
        self._tell(
            episode, prompts.again(view) if earlier else prompts.first(view, self._boats[world])
        )

    def _tell(self, episode: _Episode, prompt: str) -> None:
        transcript = episode.transcript
        if self._folder and episode.stored_next not in (None, prompt):
            raise ValueError(
                f"{transcripts.path_of(self._folder, transcript.world, transcript.episode)} is not "
                f"of this episode: its message {len(transcript.messages) + 1} is not the prompt "
                "that is due. Delete that file to play the episode again"
            )
        transcript.messages.append({"role": "user", "content": prompt})

    def _hear(self, episode: _Episode, reply: str) -> None:
        episode.action = self._prompts.reader.read(reply)
        episode.transcript.messages.append({"role": "assistant", "content": shortened(reply)})
        self._replies[episode.transcript.world] += 1
        self._unread[episode.transcript.world] += episode.action == NO_ACTION

    def _call(self, episodes: Sequence[_Episode]) -> None:
        given: object = self.function([episode.conversation() for episode in episodes])
        replies = list(given) if isinstance(given, Iterator | list | tuple | np.ndarray) else []
        if len(replies) != len(episodes):
            raise ValueError(
                f"the agent {self.name} takes one argument, so it is a text agent and must return "
                f"a list with a reply to each of its {len(episodes)} conversations; got "
                f"{given!r:.80}"
            )
        for episode, reply in zip(episodes, replies, strict=True):
            if isinstance(reply, str):
                self._hear(episode, str(reply))
        for reply in (reply for reply in replies if not isinstance(reply, str)):
            raise ValueError(f"the agent {self.name} must reply with strings, got {reply!r:.80}")
        self._progress.advance(0, f"{self._replies.total():,} replies")
        if time.monotonic() >= self._save_at:
            self._save_all()

    def _save_all(self) -> None:
        for episode in self._episodes.values():
            self._save(episode)
        self._save_at = time.monotonic() + _SAVE_EVERY

    def _save(self, episode: _Episode) -> None:
        if self._folder and len(episode.transcript.messages) > max(episode.saved, 1):
            transcripts.save_transcript(self._folder, episode.transcript)
            episode.saved = len(episode.transcript.messages)
