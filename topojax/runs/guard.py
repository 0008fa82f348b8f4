"""The one test, for every kind of run, of whether a call may go on with what a folder holds."""

import datetime
import json
import re
from collections.abc import Collection, Mapping

import msgspec

from topojax.runs.identity import CodeChange, Identity

_MOST_NAMED = 4  # differences, in a message
_HOW_TO_ACCEPT = (
    "; or, to keep what is done and go on with the new code, pass --accept-code-change (in Python, "
    "accept_code_change=True)"
)


class Record(msgspec.Struct):
    """What made a run."""

    settings: dict[str, object]  # in JSON's types
    identity: Identity = msgspec.field(default_factory=Identity)
    fingerprint: str = ""  # of the worlds, unless the settings have one
    seconds: float = 0.0  # spent on training

    def continuing(
        self,
        earlier: "Record",
        where: object,
        *,
        progress: str,
        accept_code_change: bool | None,
        free: Collection[str] = (),
    ) -> "Record":
        """The record with which the `earlier` run goes on. A difference raises, by name.

        Args:
            earlier: what the folder holds.
            where: that folder.
            progress: how far its run has come, in words.
            accept_code_change: None for a run that has no finished parts to keep.
            free: the settings that may differ.
        """
        now, then = _flat(self.settings, free), _flat(earlier.settings, free)
        changes = [f"{n} was {then.get(n)!r}, now {now.get(n)!r}" for n in differences(now, then)]
        values = self.identity.other_values(earlier.identity)
        other_worlds = not values or "params.worlds" in values
        if not changes and other_worlds and self.fingerprint != earlier.fingerprint:
            changes = ["its worlds are not the ones given now"]
        changes = changes or [
            f"{n} was {earlier.identity.values[n]}, now {self.identity.values[n]}" for n in values
        ]
        if changes:
            raise ValueError(
                f"{where} holds another run: {_listed(changes, '; ')}. Restore what it was given "
                "to resume it, or choose another --out"
            )
        accepted = earlier.identity.accepted
        if names := self.identity.other_code(earlier.identity):
            if not accept_code_change:
                raise ValueError(
                    f"{where} holds a run of other code: {_listed(names, ', ')} changed. Choose "
                    f"another --out{'' if accept_code_change is None else _HOW_TO_ACCEPT}"
                )
            time = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
            accepted = [*accepted, CodeChange(time, progress, names)]
        identity = msgspec.structs.replace(self.identity, accepted=accepted)
        return Record(self.settings, identity, self.fingerprint, earlier.seconds)


def plain(settings: object) -> dict[str, object]:
    """Settings as they will be read back from JSON. An object is its repr, less any address."""
    text = json.dumps(settings, default=lambda thing: re.sub(" at 0x[0-9a-fA-F]+", "", repr(thing)))
    return json.loads(text)


def differences(
    now: Mapping[str, object], earlier: Mapping[str, object], free: Collection[str] = ()
) -> list[str]:
    """The settings that differ. Null is like left out."""
    names = dict.fromkeys([*now, *earlier])
    return [name for name in names if name not in free and now.get(name) != earlier.get(name)]


def _flat(settings: Mapping[str, object], free: Collection[str]) -> dict[str, object]:
    """Those that must stay, with the members of a group under names such as `ppo.lanes`."""
    flat: dict[str, object] = {}
    for name, value in settings.items():
        if isinstance(value, dict) and name not in free:
            flat |= {f"{name}.{key}": member for key, member in value.items()}
        else:
            flat[name] = value
    return {name: value for name, value in flat.items() if name not in free}


def _listed(items: list[str], separator: str) -> str:
    more = len(items) - _MOST_NAMED
    return separator.join(items[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
