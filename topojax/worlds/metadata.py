"""A certificate that also reads like TopoGym's metadata object."""

from typing import Any

from topojax import checks


class Metadata(dict[str, Any]):
    """`metadata["betti_z2"]` is a list, as in any certificate; `metadata.betti_z2` is a tuple."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(checks.unknown("certificate key", name, self))
        return tuple(self[name]) if isinstance(self[name], list) else self[name]

    def to_dict(self) -> dict[str, Any]:
        return dict(self)
