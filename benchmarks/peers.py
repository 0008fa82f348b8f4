"""TopoJAX beside its peers and its floors, on one core, in one interleaved run.

Run it where TopoJAX is installed, on Python 3.12 or later. Without the peers, it first makes them
a virtual environment of their own and runs itself there. Every JAX environment runs in the same
loop: random actions, auto-reset, and the observation, reward and done flag of every step written
out. Compiling is timed apart. topogym, EnvPool and PufferLib are stepped from Python.
"""

import functools
import statistics
from collections.abc import Callable, Iterator, Mapping

import entrants
from installing import ROOT, has_versions, rerun_in
from timing import Played, Timer, add_turns, in_turns, on_one_core, parser_for, ratio, save, settled

import topojax
from topojax.io.printing import format_table
from topojax.io.progress import track
from topojax.throughput import sweep
from topojax.throughput.workload import Stepper, Workload, stepper_for

PEERS = {
    "topogym": "0.8.0",
    "xminigrid": "0.9.3",
    "navix": "4.0.0",
    "gymnax": "1.1.0",
    "jaxued": "0.0.1",
    "envpool": "1.2.7",
    "pufferlib": "2.0.2",  # later releases download from the web as they build
}
SCENARIOS = (
    "IceShip",
    "EnvironmentalIceShip",
    "Ladders",
    "BankRobber",
    "DontFall",
    "SpaceWarp",
    "ClownChase",
    "SearchRescue",
)
WORLDS: dict[str, tuple[str, dict[str, object]]] = {
    "Decoys4-50": ("Decoys4-50", {}),
    **{name: (name, {}) for name in SCENARIOS},
    "bump doors": ("Decoys4-50", {"door_kind": "bump"}),
}
DICTS = "Decoys4-50", "EnvironmentalIceShip", "ClownChase"
JAX_PEERS: dict[str, Callable[[], Stepper]] = {
    "XLand-MiniGrid Empty-16x16": entrants.xland_empty,
    "Navix Empty-16x16": entrants.navix_empty,
    "gymnax FourRooms": entrants.gymnax_four_rooms,
    "JaxUED 25×25 maze, same level": functools.partial(entrants.jaxued_maze, 25, new_levels=False),
}
ONE, MANY = "TopoJAX Decoys4-50", "TopoJAX many worlds"
LEVELS = "TopoJAX 25×25 chambers, new levels"
SETTLE = 1024  # steps of a lane in levels before it is timed: several horizons
TRACKED, BETTI, RGB = f"{MANY}, track=episode", f"{MANY}, track_betti", f"{ONE}, rgb"
COPY, FILL, FILL_DICT = "floor: copy a view", "floor: fill a view", "floor: fill a dict"
COPY_RGB, FILL_RGB = "floor: copy a picture", "floor: fill a picture"
ENVPOOL, PUFFERLIB, TOPOGYM = "EnvPool FourRooms", "PufferLib grid", "topogym Decoys4-50"
COMPILED_PEERS = {ENVPOOL: entrants.envpool_four_rooms, PUFFERLIB: entrants.pufferlib_grid}
PAIRS = (
    *((ours, peer) for ours in (ONE, MANY, LEVELS) for peer in (*JAX_PEERS, *COMPILED_PEERS)),
    *((ours, TOPOGYM) for ours in (MANY, TRACKED)),
    *((f"TopoJAX {label}", f"topogym {label}") for label in WORLDS),
    *((f"TopoJAX {label}, dict", FILL_DICT) for label in DICTS),
    *[(BETTI, TRACKED), (ONE, COPY), (ONE, FILL), (RGB, COPY_RGB), (RGB, FILL_RGB)],
)

Entrant = tuple[str, int]  # its name, and its lanes
Makers = dict[str, Callable[[], Stepper]]


def run_among_peers() -> None:
    pins = {name: f"{name}=={version}" for name, version in PEERS.items()}
    alone = ["--no-deps", "--only-binary", ":all:", pins.pop("pufferlib")]  # it pins NumPy 1.23
    newest = ["--upgrade", "jax", "flax"]  # gymnax holds them back
    rerun_in(".venv-peers", alone, ["-e", ROOT, *pins.values()], newest)


def make(label: str, **options: object) -> tuple[topojax.Env, topojax.Params]:
    name, fields = WORLDS[label]
    return topojax.make(f"TopoGym/{name}-v0", **fields, **options)  # topogym's very world


def makers(worlds: int) -> tuple[Makers, Makers]:
    """What is measured at every lane count, and what at the largest alone."""

    @functools.cache
    def bank() -> topojax.Bank:
        return topojax.build_bank("TopoJAX/Decoys4-50-v0", range(worlds), placement_jitter=3)

    def one(label: str = "Decoys4-50", **options: object) -> Callable[[], Stepper]:
        return lambda: stepper_for(*make(label, **options))

    def many(**options: object) -> Callable[[], Stepper]:
        return lambda: stepper_for(*topojax.make(bank(), **options))

    def endless() -> Stepper:
        return stepper_for(*topojax.make(topojax.levels.sampler("chambers", size=25)))

    def floor(of: Callable[[topojax.Env], Stepper], **options: object) -> Callable[[], Stepper]:
        return lambda: of(make("Decoys4-50", **options)[0])

    pixels = {"obs_mode": "rgb", "tile": 8}
    swept = {ONE: one(), MANY: many(), LEVELS: endless, COPY: floor(entrants.copy_floor)}
    return swept | JAX_PEERS, {
        FILL: floor(entrants.fill_floor),
        TRACKED: many(track="episode"),
        BETTI: many(track_betti=True),
        **{f"TopoJAX {label}": one(label) for label in list(WORLDS)[1:]},
        **{f"TopoJAX {label}, dict": one(label, obs_mode="dict") for label in DICTS},
        FILL_DICT: floor(entrants.fill_floor, obs_mode="dict"),
        **{f"{ONE}, {mode}": one(obs_mode=mode) for mode in ("vector", "global")},
        RGB: one(**pixels),
        COPY_RGB: floor(entrants.copy_floor, **pixels),
        FILL_RGB: floor(entrants.fill_floor, **pixels),
    }


def played(lanes: list[int], wanted: Callable[[str], bool]) -> Iterator[tuple[Entrant, Timer]]:
    for label, (name, fields) in WORLDS.items():
        if wanted(f"topogym {label}"):
            yield (f"topogym {label}", 1), Played(entrants.topogym_env(name, **fields)).rate
    for name in filter(wanted, COMPILED_PEERS):
        for count in lanes:
            yield (name, count), COMPILED_PEERS[name](count).rate


def ratios(rates: Mapping[Entrant, list[float]], lanes: int) -> Iterator[dict[str, object]]:
    """Ours at `lanes` lanes, against a floor at as many or a peer at its best lane count."""
    for work, other in PAIRS:
        theirs = [key for key in rates if key[0] == other and (other != COPY or key[1] == lanes)]
        if (work, lanes) in rates and theirs:
            best = max(theirs, key=lambda key: statistics.median(rates[key]))
            found = ratio(rates[work, lanes], rates[best])
            yield {"work": work, "against": other, "its_lanes": best[1], "ratio": found}


def main() -> None:
    parser = parser_for("peers", __doc__)
    parser.add_argument("--lanes", type=int, nargs="+", default=[1, 16, 256, 4096])
    parser.add_argument("--worlds", type=int, default=1024, help=f"of {MANY!r}")
    parser.add_argument("--only", nargs="+", default=[""], help="names that contain one of these")
    add_turns(parser, rounds=5, seconds=0.12)
    args = parser.parse_args()
    if not has_versions(PEERS):
        run_among_peers()
    on_one_core()

    def wanted(name: str) -> bool:
        return any(part in name for part in args.only)

    (swept, single), most = makers(args.worlds), max(args.lanes)
    names, workloads = list(filter(wanted, swept | single)), dict[Entrant, Workload]()
    for name in track(names, len(names), "Compiling"):
        stepper, counts = (swept | single)[name](), args.lanes if name in swept else [most]
        steps = SETTLE if name == LEVELS else 0
        workloads |= {(name, count): settled(Workload(stepper, count), steps) for count in counts}
    hosted = dict(played(args.lanes, wanted))
    timers = {key: workload.rate for key, workload in workloads.items()} | hosted
    rates = in_turns(timers, args.rounds, args.seconds)

    rows = [sweep.row_for(key[0], workload, rates[key]) for key, workload in workloads.items()]
    hosted_rows = [
        {"name": name, "lanes": lanes, "devices": 1}
        | {"steps_per_second": statistics.median(rates[name, lanes])}
        for name, lanes in hosted
    ]
    found = list(ratios(rates, most))
    lines = ([r["name"], f"{r['lanes']:,}", f"{r['steps_per_second']:,.0f}"] for r in hosted_rows)
    pairs = ([r["work"], f"{r['ratio']:,.2f}×", r["against"], f"{r['its_lanes']:,}"] for r in found)
    print(
        sweep.table(rows),
        format_table(["stepped from Python", "lanes", "steps/s"], lines, "<>>"),
        format_table([f"at {most:,} lanes", "ratio", "against", "its lanes"], pairs, "<><>"),
        "\n".join(f"{peer}: {work}" for peer, work in entrants.WORK_DONE.items()),
        sep="\n\n",
    )
    rows += hosted_rows
    save(args, {"peers": PEERS, "work_done": entrants.WORK_DONE, "ratios": found, "results": rows})
    if plotted := [row for row in rows if row["name"] in (*swept, *COMPILED_PEERS, TOPOGYM)]:
        sweep.plot(args.out.with_suffix(".png"), plotted, sweep.machine())


if __name__ == "__main__":
    main()
