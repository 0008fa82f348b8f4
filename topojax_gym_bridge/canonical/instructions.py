"""The sentences that tell an agent its task."""

from topojax import checks

_GOING = (
    "Walk to {}.",
    "Head for {}.",
    "Look for {}, and go there.",
    "Your task is to reach {}.",
    "Get yourself to {}.",
)
TEMPLATES = {
    "goto": _GOING,  # a goal
    "goto_place": _GOING,
    "explore": (
        "Visit as many places as you can.",
        "Wander, and keep to places that are new to you.",
        "See all that there is to see.",
        "Your task is to cover as much ground as you can.",
        "Go wherever you have not yet been.",
    ),
}
PHRASINGS = len(_GOING)
_NUMBERS = {f"paraphrase:{number}": number for number in range(PHRASINGS)} | {"canonical": 0}


def phrasing_number(phrasing: object) -> int:
    """The template that "canonical", "paraphrase:k" or k names."""
    if isinstance(phrasing, str):
        return _NUMBERS[checks.choice("phrasing", phrasing, _NUMBERS)]
    return checks.integer("phrasing", phrasing, 0, PHRASINGS - 1)


def phrasing_tag(number: int) -> str:
    return f"paraphrase:{number}" if number else "canonical"


def instruction(task: str, number: int, target: str = "") -> str:
    return TEMPLATES[task][number].format(target)


def counted(count: int, noun: str) -> str:
    return f"{count or 'no'} {noun}{'' if count == 1 else 's'}"


def offset_phrase(ahead: int, right: int) -> str:
    """Such as "2 cells ahead and 1 cell to the left". The offset is not zero."""
    ways = (ahead, "ahead", "back"), (right, "to the right", "to the left")
    return " and ".join(
        f"{counted(abs(cells), 'cell')} {plus if cells > 0 else minus}"
        for cells, plus, minus in ways
        if cells
    )
