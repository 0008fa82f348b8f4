"""What a run was made from, beyond its settings, and whether another call is the same run."""

import datetime

import msgspec

_MOST_NAMED = 4  # differences, in a message
_HOW_TO_ACCEPT = (
    "; or, to keep what is done and go on with the new code, pass --accept-code-change (in Python, "
    "accept_code_change=True)"
)


class CodeChange(msgspec.Struct):
    """One that the user accepted."""

    time: str
    progress: str  # how far the run had come
    changed: list[str]


class Identity(msgspec.Struct, omit_defaults=True):
    """The objects that a run was given, part by part. `describe` makes one.

    Only the parts that two identities both name are compared. So a run of a release that recorded
    less goes on, and a new field of one of our classes is no difference.

    Attributes:
        values: fields and the contents of arrays, by paths such as `params.max_steps`.
        code: the user's classes and functions, and what they read. Each has one digest or more,
            and is unchanged if it still has any of them.
        accepted: the changes of code that the run has gone on through.
    """

    values: dict[str, str] = {}
    code: dict[str, list[str]] = {}
    accepted: list[CodeChange] = []

    def other_values(self, earlier: "Identity") -> list[str]:
        return [name for name, now in self.values.items() if earlier.values.get(name, now) != now]

    def other_code(self, earlier: "Identity") -> list[str]:
        return [
            name for name, now in self.code.items() if not {*now} & {*earlier.code.get(name, now)}
        ]

    def continuing(
        self, earlier: "Identity", where: object, progress: str, accept_code_change: bool | None
    ) -> "Identity":
        """The identity with which the `earlier` run goes on. A difference raises, by name.

        `accept_code_change` is None for a run that has no finished parts to keep.
        """
        if names := self.other_values(earlier):
            changes = [f"{n} was {earlier.values[n]}, now {self.values[n]}" for n in names]
            raise ValueError(
                f"{where} holds a run that was given other values: {_listed(changes, '; ')}. "
                "Restore them to resume it, or choose another --out"
            )
        accepted = earlier.accepted
        if names := self.other_code(earlier):
            if not accept_code_change:
                other = "" if accept_code_change is None else _HOW_TO_ACCEPT
                raise ValueError(
                    f"{where} holds a run of other code: {_listed(names, ', ')} changed. Choose "
                    f"another --out{other}"
                )
            now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
            accepted = [*accepted, CodeChange(now, progress, names)]
        return Identity(self.values, self.code, accepted)


def _listed(items: list[str], separator: str) -> str:
    more = len(items) - _MOST_NAMED
    return separator.join(items[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
