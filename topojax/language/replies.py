"""From a language model's reply to the action that it names."""

import dataclasses
import functools
import re
import unicodedata
from collections.abc import Mapping, Sequence

NO_ACTION = -1  # as a traced action, it moves only the clock
MAX_REPLY = 100_000  # characters; of a longer reply, only the last so many count

_LABEL = re.compile(r"\baction[\s*_\"'`]{0,8}[:=]|<action>|<answer>|\\boxed|</think>")
_LINE_END = re.compile(r"[\r\n]|</action>|</answer>")
_NO_COUNT = re.compile(r"(?<!\w)-\d|\d[.,]\d")  # as in -1 and 2.5
_VERB = "(?:(?:text|turn|move|go|step|walk) )?"
_ANSWER = "answer (?:(?:is|it|s|a|an|the|there|are) ){0,4}"
_UNSURE = r"(?: bottle| strip| band)? o[rf]\b"  # as in "torus or klein", and "one of them"
_NUMBERS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
)
_SPELLINGS = {
    "forward": "forwards?|straight",
    "marker": "(?:(?:put|place|drop) )?(?:(?:the|my|a) )?marker",
    "square": "square|plane|dis[ck]",
    "cylinder": "cylinder|annulus",
    "mobius": "moe?bius(?: strip| band)?",
    "klein": "klein(?: bottle)?",
    "rp2": "rp ?2|(?:real )?projective plane",
    **{str(number): f"{number}|{word}" for number, word in enumerate(_NUMBERS.split())},
}


@dataclasses.dataclass(frozen=True)
class ReplyReader:
    """Actions are numbered in order: first the `moves`, and then the `answers`.

    An answer ends the episode, so a mere mention is none: it follows the word "answer", or is all
    that a line says.
    """

    moves: Sequence[str]  # one word each
    answers: Sequence[str] = ()

    def read(self, reply: str) -> int:
        """The action after the last label such as "Action:", or else the last one named."""
        *reasoning, ending = _LABEL.split(_folded(shortened(reply)))
        lines = [line for line in map(_words, _LINE_END.split(ending)) if line] or [""]
        named = list(self._anywhere.finditer(" ".join(lines)))
        opening = named[0] if named and named[0].start() == 0 else None
        labelled = (self._alone.fullmatch(lines[0]) or opening) if reasoning else None
        chosen = labelled or self._alone.fullmatch(lines[-1]) or (named[-1] if named else None)
        return NO_ACTION if chosen is None else int(str(chosen.lastgroup).removeprefix("_"))

    @functools.cached_property
    def _anywhere(self) -> re.Pattern[str]:
        moves, answers = self._choices
        return re.compile(rf"\b(?:{_VERB}(?:{moves})|{_ANSWER}(?:{answers})(?!{_UNSURE}))\b")

    @functools.cached_property
    def _alone(self) -> re.Pattern[str]:
        return re.compile(f"(?:text )?(?:{self._choices[1]})")

    @property
    def _choices(self) -> tuple[str, str]:
        numbered = dict(enumerate([*self.moves, *self.answers]))
        moves = {action: numbered.pop(action) for action in range(len(self.moves))}
        return _any_of(moves), _any_of(numbered)


def shortened(reply: str) -> str:
    return reply[-MAX_REPLY:]


def _any_of(names: Mapping[int, str]) -> str:
    """A pattern with a group for each action. Of no names, it never matches."""
    groups = (f"(?P<_{k}>{_SPELLINGS.get(name, re.escape(name))})" for k, name in names.items())
    return "|".join(groups) or "(?!)"


def _folded(text: str) -> str:
    """In lower case and without accents, so that "Möbius" is "mobius" and "RP²" is "rp2"."""
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text).casefold())


def _words(line: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", _NO_COUNT.sub("x", line)))
