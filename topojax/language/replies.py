"""From a language model's reply to the action that it names."""

import dataclasses
import functools
import re
import unicodedata
from collections.abc import Mapping, Sequence

NO_ACTION = -1  # as a traced action, it moves only the clock
MAX_REPLY = 100_000  # characters; of a longer reply, only the last so many count

_LABEL = re.compile(
    r"""( (?<!last\ )(?<!previous\ ) \b(?:action|answer) [\s*_"'`]{0,8} [:=]
        | ^[\#*\ ]{0,8} (?:action|answer) [*\ ]{0,4}$  # a heading
        | <action> | <answer> | \\boxed )""",
    re.MULTILINE | re.VERBOSE,
)
_LINE_END = re.compile(r"[\r\n]|</action>|</answer>")
_SENTENCE_END = re.compile(r"[.!?;](?:\s|$)")
_NO_COUNT = re.compile(r"(?<!\w)-\d|\d(?:[.,]|\s?[-+*/]\s?)\d|^\d[.)] ")  # -1, 2.5, 1 + 2, a list
_NO_ACTION_WORDS = re.compile(r"\\(?:text|math)[a-z]*|\b(?:all|that.s) right\b|\bright now\b")
_LIST_ITEM = re.compile(r"\s*[-*•] ")
_VERB = "(?:(?:i|we|ll|will|shall|should|let|s|me|now|to|turn|move|go|step|walk) ){0,5}"
_ANSWER = "answer (?:(?:is|it|s|a|an|the|there|are) ){0,4}"
# As in "torus or klein", "one of them", and "the square ahead".
_NO_ANSWER = r"(?: bottle| strip| band)? (?:or|of|ahead|above|in front)\b"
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
    "0": "0|zero|no (?:obstacles|holes)",
}


@dataclasses.dataclass(frozen=True)
class ReplyReader:
    """Actions are numbered in order: first the `moves`, and then the `answers`.

    An answer ends the episode, so a mere mention is none: it follows a label or the word "answer",
    or is all that the last line says.
    """

    moves: Sequence[str]  # one word each
    answers: Sequence[str] = ()

    def read(self, reply: str) -> int:
        """The action that the reply names, or `NO_ACTION`."""
        text = _folded(shortened(reply)).rpartition("</think>")[2].partition("<think>")[0]
        chosen = self._labelled(text) or self._declared(text) or self._last_named(text)
        return NO_ACTION if chosen is None else int(str(chosen.lastgroup).removeprefix("_"))

    def _labelled(self, text: str) -> re.Match[str] | None:
        """The action straight after a label; of several, the last."""
        _, *parts = _LABEL.split(text)
        for label, following in reversed(list(zip(parts[::2], parts[1::2], strict=True))):
            line = _lines(following)[0]
            declared = line if "action" in label else f"answer {line}"
            move = self._anywhere.match(line)
            if move and label.endswith(":") and line[move.end() :].startswith(" is "):
                continue  # as in "Action: left is blocked, so right"
            if found := move or self._bare_answer.fullmatch(line) or self._anywhere.match(declared):
                return found
        return None

    def _declared(self, text: str) -> re.Match[str] | None:
        """The answer that is all of the first sentence, unless an action is all of the last."""
        sentences = _lines(_SENTENCE_END.sub("\n", text))
        first = re.sub("^(?:the |my |final )*", "", sentences[0])
        if not first.startswith("answer ") or self._anywhere.fullmatch(sentences[-1]):
            return None
        return self._anywhere.fullmatch(first)

    def _last_named(self, text: str) -> re.Match[str] | None:
        """After any label, for what comes before one is reasoning."""
        ending = _LABEL.split(text)[-1].strip()
        lines, is_listed = _lines(ending), _LIST_ITEM.match(ending.rpartition("\n")[2])
        alone = None if is_listed else self._bare_answer.fullmatch(lines[-1])
        return alone or [None, *self._anywhere.finditer(" ".join(lines))][-1]

    @functools.cached_property
    def _anywhere(self) -> re.Pattern[str]:
        moves, answers = self._choices
        return re.compile(rf"\b(?:{_VERB}(?:{moves})|{_ANSWER}(?:{answers})(?!{_NO_ANSWER}))\b")

    @functools.cached_property
    def _bare_answer(self) -> re.Pattern[str]:
        return re.compile(self._choices[1])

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


def _lines(text: str) -> list[str]:
    """The words of each line that has any; or else one empty line."""
    lines = (_NO_COUNT.sub("x", _NO_ACTION_WORDS.sub("", line)) for line in _LINE_END.split(text))
    return [" ".join(words) for line in lines if (words := re.findall(r"[^\W_]+", line))] or [""]
