"""TopoGym's `benchmarks`: the installed topogym's own roster of its worlds."""

from topojax.worlds.importer import benchmark_roster


def __getattr__(name: str) -> object:
    if name == "__all__":
        return [name for name in vars(benchmark_roster()) if not name.startswith("_")]
    if name.startswith("_"):
        raise AttributeError(name)
    return getattr(benchmark_roster(), name)
