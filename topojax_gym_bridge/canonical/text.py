"""A view in words and as JSON. Each entry of a view is `code | thing << 8 | textures << 16`."""

import functools
import json
from typing import NamedTuple

import numpy as np

from topojax.env.rules import Rules
from topojax.worlds.codes import Seen, Texture
from topojax_gym_bridge.canonical.instructions import counted, offset_phrase
from topojax_gym_bridge.canonical.spec import GOAL_CATEGORIES

THING_SHIFT, TEXTURE_SHIFT = 8, 16  # a thing is 1 + the index of a goal's category, or 0
_CACHED_ENTRIES = 2**19  # of all the views that are remembered
_MOST_THINGS = 6

_TERRAINS = {  # by code: the name in JSON, and in words
    Seen.EMPTY: ("floor", ""),
    Seen.GOAL: ("floor", ""),
    Seen.WALL: ("wall", "a wall"),
    Seen.HOLE: ("pit", "a pit"),
    Seen.DOOR: ("doorway", "a doorway"),
    Seen.OUTSIDE: ("edge", "the world's end"),
    Seen.HAZARD: ("drop", "a deadly drop"),
    Seen.WORMHOLE: ("wormhole", "a wormhole"),
}
_TAGS = {  # by slot: the name in JSON; in words underfoot; and from afar, if it is notable
    Texture.WATER: ("water", "afloat", ""),
    Texture.PLATFORM: ("platform", "up on a platform", ""),
    Texture.LADDER: ("ladder", "climbing a ladder", "a ladder"),
    Texture.BRIDGE: ("bridge", "crossing a bridge", "a bridge"),
    Texture.DOOR: ("door", "", ""),
    Texture.HALLWAY: ("hallway", "within a hallway", ""),
    Texture.BESIDE_DROP: ("drop_adjacent", "at the brink of a drop", ""),
    Texture.GROUND: ("ground", "on firm ground", ""),
    Texture.INTERIOR: ("room_interior", "indoors", ""),
    Texture.CLOWN: ("clown_near", "close to a clown", "a clown's confetti"),
}
TAGGED = sum(1 << slot for slot in _TAGS)  # the textures that the layer shows
_PASSABLE = ("floor", "doorway")
_SIDES = {(1, 0): "Ahead", (0, -1): "On your left", (0, 1): "On your right", (-1, 0): "Behind you"}


class _Entry(NamedTuple):
    """What one cell of a view holds."""

    terrain: str
    noun: str  # empty for floor
    tags: list[str]
    objects: list[str]
    underfoot: list[str]
    notable: str  # empty if it is not


class Describer:
    """Describes the views of one environment, and remembers the latest."""

    def __init__(self, rules: Rules) -> None:
        radius = rules.view_radius
        span = range(-radius, radius + 1)
        offsets = [(-row, column) for row in span for column in span]  # ahead and right
        order = sorted(offsets, key=lambda at: (abs(at[0]) + abs(at[1]), -at[0], at[1]))
        numbers = {offset: number for number, offset in enumerate(offsets)}
        self._radius, self._numbers = radius, {offset: numbers[offset] for offset in order}
        self._own = {  # the marks of the user's mechanics
            rules.codes[tile]: (tile.opaque, mechanic.name.encode("unicode_escape").decode()[:40])
            for mechanic in rules.mechanics
            for tile in mechanic.tiles
        }
        self._entry, self._json = functools.cache(self._read), functools.cache(self._as_json)
        self.describe = functools.lru_cache(_CACHED_ENTRIES // len(offsets))(self._describe)

    def _describe(self, view: bytes) -> tuple[str, str]:
        """The words and the JSON of `(n, n)` uint32 entries."""
        entries = np.frombuffer(view, np.uint32).tolist()
        here = self._entry(entries[self._numbers[0, 0]])
        shown = {
            offset: entry
            for offset, number in self._numbers.items()
            if (entry := entries[number]) not in (Seen.EMPTY, Seen.UNSEEN)
        }
        cells = ",".join(map(self._json, shown, shown.values()))
        structured = f'{{"cells":[{cells}],"here":{_compact(here.tags)}}}'
        return self._in_words(
            here, {at: self._entry(entry) for at, entry in shown.items()}
        ), structured

    def _in_words(self, here: _Entry, shown: dict[tuple[int, int], _Entry]) -> str:
        sentences = [
            f"{side} is {shown[at].noun}."
            for at, side in _SIDES.items()
            if at in shown and shown[at].noun
        ]
        reach = range(1, self._radius + 1)
        stops = (k for k in reach if (k, 0) in shown and shown[k, 0].terrain not in _PASSABLE)
        if clear := next(stops, self._radius + 1) - 1:
            farther = " or more" if clear == self._radius else ""
            sentences.append(f"You can walk {counted(clear, 'cell')}{farther} ahead.")
        if here.underfoot:
            sentences.append(f"You are {' and '.join(here.underfoot)}.")
        things = [
            (at, entry)
            for at, entry in shown.items()
            if entry.notable and at != (0, 0) and not (at in _SIDES and entry.noun)
        ]
        things.sort(key=lambda thing: not thing[1].objects)  # a goal is never crowded out
        if listed := [f"{e.notable} {offset_phrase(*at)}" for at, e in things[:_MOST_THINGS]]:
            sentences.append(f"In sight: {'; '.join(listed)}.")
        return " ".join(sentences) or "Nothing is in sight."

    def _read(self, entry: int) -> _Entry:
        code, thing = entry & 255, entry >> THING_SHIFT & 255
        tags = [names for slot, names in _TAGS.items() if entry >> TEXTURE_SHIFT + slot & 1]
        objects = [GOAL_CATEGORIES[thing - 1]] if thing else []
        if code in self._own:
            opaque, name = self._own[code]
            terrain, noun = "wall" if opaque else "floor", f"a mark of {name}"
            objects.append(name)
        else:
            terrain, noun = _TERRAINS[code]
        goal = [f"the {objects[0]}"] if thing else []
        landmark = [noun] if noun and code not in (Seen.WALL, Seen.OUTSIDE) else []
        notable = goal + landmark + [afar for _, _, afar in tags if afar]
        underfoot = [f"at {each}" for each in goal + landmark] + [on for _, on, _ in tags if on]
        names = [name for name, _, _ in tags]
        return _Entry(terrain, noun, names, objects, underfoot, notable[0] if notable else "")

    def _as_json(self, offset: tuple[int, int], entry: int) -> str:
        held = self._entry(entry)
        lists = {"objects": held.objects, "semantics": held.tags}
        cell = {"f": offset[0], "r": offset[1], "terrain": held.terrain}
        return _compact(cell | {name: listed for name, listed in lists.items() if listed})


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), sort_keys=True)
