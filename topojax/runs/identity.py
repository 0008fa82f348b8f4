"""What a run was made from, beyond its settings."""

import msgspec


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
