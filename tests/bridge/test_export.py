"""The manifest, and episodes as LeRobot datasets, beside topogym's."""

import functools
import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest
import topogym.canonical as oracle
import topogym.canonical.export
import topogym.canonical.reader  # noqa: F401

import topojax_gym_bridge as bridge
from tests.bridge.twins import assert_same
from topojax_gym_bridge import canonical
from topojax_gym_bridge.canonical.dataset import parquet, schema
from topojax_gym_bridge.canonical.export import EpisodeWriter, assemble
from topojax_gym_bridge.canonical.reader import read_dataset

FIXTURE = Path(__file__).parents[1] / "fixtures" / "dataset-1"
HEAD, STATE = "observation.images.head", "observation.state"
INSTRUCTION = "observation.language.instruction"
SMALL = {"obs_mode": "canonical", "image_size": 16}
MAZE = "TopoJAX/Maze-50-v0"
ROOM = {"size": 15, "n_holes": 0, "n_chambers": 1, "n_decoys": 0}
PLAYS = {
    "native": ({"seed": 4000, "max_steps": 5}, [1, 2, 2, 0, 2]),
    "words": (
        {"seed": 2000, "actions": "words", "n_goals": 3, "topdown": True},
        ["turn_right", 2, "move_forward", np.int64(0), "stop"],
    ),
    "waypoint": (
        {"seed": 3000, "actions": "waypoint"},
        [np.float32([2.2, -1, 0, 1.6]), [0, 0, 0, 0], np.float32([-1, 2, 0, -3])],
    ),
    "fourway without a goal": ({"actions": "fourway", "goal": False}, [0, 3, 1]),
}
PROSE = {"description", "note", "default", "planner", "dz", "origin", "on_glued_worlds"}


def record(writer, env, actions, seed=1):
    writer.start(*env.reset(seed=seed))
    for action in actions:
        obs, reward, terminated, truncated, info = env.step(action)
        writer.add(action, reward, terminated, truncated, info, obs)
    return writer


def export(root, env, actions=(1, 2, 2), **options):
    return record(EpisodeWriter(root, env, **options), env, actions).close()


@functools.cache
def maze(**options):
    return bridge.make(MAZE, size=15, **SMALL | options)


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def plain(value, key=""):
    """`value` in JSON's types, with the shapes of its pixels and the types of its prose."""
    if key.startswith("observation.images") and isinstance(value, np.ndarray):
        return value.dtype.name, value.shape
    if isinstance(value, dict):
        skipped = ("producer", schema.FORMAT_KEY)
        kept = {name: each for name, each in value.items() if name not in skipped}
        if key in ("semantics", "templates"):
            return {name: plain(each, "text") for name, each in kept.items()}
        if key == "units":
            return kept
        return {name: plain(each, name) for name, each in kept.items()}
    if isinstance(value, list):
        return [plain(each, key) for each in value]
    if isinstance(value, np.ndarray):
        return value.dtype.name, np.nan_to_num(value, nan=-99).tolist()
    if key in {*PROSE, "text", "task", "tasks", INSTRUCTION, "observation.text"}:
        return type(value)
    return type(value), value


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    """The folders of one episode, as we export it and as topogym does."""

    @functools.cache
    def exported(name):
        options, actions = PLAYS[name]
        folder, options = tmp_path_factory.mktemp("twins"), SMALL | ROOM | options
        theirs = gymnasium.make("TopoGym/Grid2D-v0", **options)
        assert type(theirs.unwrapped).__module__.startswith("topogym.")
        record(oracle.export.EpisodeWriter(folder / "theirs", theirs), theirs, actions).close()
        export(folder / "ours", bridge.make("TopoGym/Grid2D-v0", **options), actions)
        return folder / "ours", folder / "theirs"

    return exported


@pytest.fixture
def episode(tmp_path):
    return Path(shutil.copytree(FIXTURE, tmp_path / "episode"))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("Maze-50", {}),
        ("GiveUp1-50", {"seed": 1999, "actions": "waypoint", "view_radius": 5, "n_goals": 5}),
        ("SearchRescue", {"actions": "words", "stop_to_succeed": True, "phrasing": "random"}),
        ("ClownChase", {"seed": 2000, "topdown": True, "image_size": 256}),
        ("TopKlein-50", {"procedural": True, "seed": 3000, "phrasing": "paraphrase:1"}),
        ("Grid2D", {"seed": 5000, "actions": "fourway", "goal": False}),
        ("Grid2D", {"seed": 4999, "actions": "words", "obs_mode": "local"}),
    ],
)
def test_the_manifest_is_topogyms_but_for_its_producer_and_prose(name, options):
    world, ext = f"TopoGym/{name}-v0", {"my-lab": {"effort": {"shape": [1]}}}
    found = canonical.manifest(bridge.make(world, **SMALL | options), ext=ext)
    assert plain(found) == plain(oracle.manifest(gymnasium.make(world, **SMALL | options), ext=ext))
    assert found["producer"] == {"name": "topojax", "version": bridge.__version__}
    assert json.loads(json.dumps(found)) == found


def test_the_manifest_is_found_through_wrappers_and_shares_nothing():
    env = gymnasium.make("TopoJAX/GiveUp1-50-v0", seed=3000, **SMALL)
    found = canonical.manifest(gymnasium.wrappers.RecordEpisodeStatistics(env))
    assert found["env_id"] == "TopoJAX/GiveUp1-50-v0"
    assert found["split"] == {"split": "val", "tags": ["holdout:family=GiveUp"], "seed": 3000}
    wrapped = canonical.wrap(gymnasium.make(found["env_id"], seed=3000), image_size=16)
    assert canonical.manifest(gymnasium.wrappers.TimeLimit(wrapped, 9)) == found
    before = json.dumps(found)
    found["features"][STATE]["names"].clear()
    found["privileged"]["world_pose"].clear()
    found["instructions"]["templates"]["goto"].clear()
    assert json.dumps(canonical.manifest(env)) == before


def test_a_ready_world_keeps_the_split_of_its_own_seed():
    env = bridge.make(maze(seed=4000).unwrapped.world, **SMALL)
    assert canonical.manifest(env)["split"] == {"split": "test", "tags": [], "seed": 4000}


def test_a_manifest_needs_the_layer_and_plain_names():
    for env in bridge.make(MAZE, size=15), gymnasium.make("CartPole-v1"):
        with pytest.raises(ValueError, match="obs_mode='canonical'"):
            canonical.manifest(env)
    for ext in {"my lab": {}}, {"lab": 1}:
        with pytest.raises(ValueError, match="ext"):
            canonical.manifest(maze(), ext=ext)


@pytest.mark.parametrize("name", PLAYS)
def test_topogym_reads_from_our_export_what_it_reads_from_its_own(twins, name):
    ours, theirs = map(oracle.reader.read_dataset, twins(name))
    assert len(ours["rows"]) == len(PLAYS[name][1])
    assert plain(ours) == plain(theirs)


@pytest.mark.parametrize("name", PLAYS)
def test_we_read_what_topogym_reads(twins, name):
    for folder in twins(name):
        np.testing.assert_equal(found := read_dataset(folder), oracle.reader.read_dataset(folder))
        assert plain(found) == plain(oracle.reader.read_dataset(folder))


@pytest.mark.parametrize("name", PLAYS)
def test_the_statistics_of_numbers_are_topogyms_without_nulls(twins, name):
    ours, theirs = (json.loads((each / "meta/stats.json").read_text()) for each in twins(name))
    assert ours.keys() == {key for key, stats in theirs.items() if None not in stats["mean"]}
    for key, stats in ours.items():
        assert stats.keys() == theirs[key].keys()
        for stat, value in stats.items():
            assert np.shape(value) == np.shape(theirs[key][stat])
            if "images" not in key:
                np.testing.assert_allclose(value, theirs[key][stat], atol=1e-9)


def test_pandas_finds_the_sentences_in_the_index_of_the_tasks_as_lerobot_expects(twins):
    ours, _ = twins("native")
    tasks = pd.read_parquet(ours / "meta/tasks.parquet")
    assert tasks.iloc[0].name == read_dataset(ours)["rows"][0][INSTRUCTION]
    assert tasks.to_dict("list") == {"task_index": [0]}


def test_a_frame_holds_the_observation_before_its_action_as_it_was_then(tmp_path):
    env, seen = maze(privileged=True), []
    obs, info = env.reset(seed=0)
    with EpisodeWriter(tmp_path, env, fps=4) as writer:
        writer.start(obs, info)
        while not info["success"]:
            seen.append(pickle.loads(pickle.dumps((obs, info["privileged"]["world_pose"]))))
            obs[HEAD][:], obs[STATE][:], info["privileged"]["world_pose"][0] = 7, 7, 7
            info["privileged"].get("goals", []).clear()
            action = env.unwrapped.optimal_action()
            obs, reward, terminated, truncated, info = env.step(action)
            writer.add(action, reward, terminated, truncated, info, obs)
    dataset = read_dataset(tmp_path)
    for frame, (row, (obs, pose)) in enumerate(zip(dataset["rows"], seen, strict=True)):
        assert_same({key: row[key] for key in obs}, dict(obs))
        assert row["privileged.world_pose"] == pytest.approx(pose)
        assert (row["timestamp"], row["is_first"]) == (frame / 4, frame == 0)
        last = frame == len(seen) - 1
        assert row["next.success"] == row["is_terminal"] == row["next.reward"] == last
    assert len(dataset["episodes"][0]["record"]["privileged"]["goals"]) == 1


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_lanes_episodes_are_those_of_a_single_environment(tmp_path, mode):
    options = {"size": 15, "max_steps": 3, "actions": "words", **SMALL}
    lanes = bridge.make_vec(MAZE, 2, seeds=[2000, 3000], autoreset_mode=mode, **options)
    envs = gymnasium.wrappers.vector.RecordEpisodeStatistics(lanes)
    single = maze(seed=3000, max_steps=3, actions="words")
    assert canonical.manifest(envs)["split"] == {"split": None, "tags": [], "seed": None}
    assert canonical.manifest(envs, lane=1) == canonical.manifest(single)
    obs, info = envs.reset(seed=0)
    for name, seed in ("first", 1), ("second", None):
        with EpisodeWriter(tmp_path / name, envs, lane=1) as writer:
            writer.start(obs, info)
            for actions in [0, 1], [1, 2], [2, 2]:
                obs, *results, info = envs.step(actions)
                writer.add(actions, *results, info, obs)
        if mode == "NextStep":
            obs, *_, info = envs.step([0, 0])
        alone = record(EpisodeWriter(tmp_path / f"{name} alone", single), single, [1, 2, 2], seed)
        np.testing.assert_equal(read_dataset(tmp_path / name), read_dataset(alone.close()))
    envs.step([0, 0])
    with pytest.raises(RuntimeError, match="and its first step"):
        EpisodeWriter(tmp_path / "late", envs, lane=1).start(obs, info)
    for lane, cause in (None, "lane="), (2, "from 0 to 1"):
        with pytest.raises(ValueError, match=cause):
            EpisodeWriter(tmp_path / "other", envs, lane=lane)


@pytest.mark.parametrize("seeds", [[2000, 3000, 4000], None])
def test_a_lane_that_changes_worlds_records_the_world_of_its_episode(tmp_path, seeds):
    options = {"size": 15, "max_steps": 1, "goal": False, "procedural": True, **SMALL}
    envs, found = bridge.make_vec(MAZE, 2, seeds=seeds, **options), set()
    assert canonical.manifest(envs)["split"]["seed"] is None
    writers = [EpisodeWriter(tmp_path / str(k), envs, lane=1) for k in range(4)]
    obs, info = envs.reset(seed=0)
    for writer in writers:
        seed = envs.bank.topology(envs.worlds[1])["layout_seed"]
        writer.start(obs, info)
        obs, *results = envs.step([0, 0])
        writer.add([0, 0], *results, obs)
        obs, *_, info = envs.step([0, 0])
        topo = read_dataset(writer.close())["topo"]
        assert topo["episodes"]["0"]["privileged"]["topology"]["layout_seed"] == seed
        assert topo["episodes"]["0"]["instruction"]["goal_index"] is None
        assert topo["split"]["seed"] == (seed if seeds else None)
        found.add(seed)
    assert len(found) > 1


def test_a_writer_refuses_at_once_what_it_could_not_write(tmp_path, episode):
    for options, cause in ({"video": True}, "video"), ({"fps": 0}, "fps"), ({"lane": 0}, "lane"):
        with pytest.raises(ValueError, match=cause):
            EpisodeWriter(tmp_path / "new", maze(), **options)
    with pytest.raises(AttributeError, match="fps"):
        EpisodeWriter(tmp_path / "new", maze()).fps = -1
    with pytest.raises(ValueError, match="canonical observations"):
        EpisodeWriter(tmp_path / "new", maze(obs_mode="local", actions="words"))
    with pytest.raises(FileExistsError, match="not empty"):
        EpisodeWriter(episode, maze())
    with pytest.raises(OSError, match="is a file, not a folder"):
        EpisodeWriter(episode / "meta/info.json/new", maze())
    assert contents(episode) == contents(FIXTURE) and list(tmp_path.iterdir()) == [episode]


def test_calls_out_of_order_or_with_wrong_values_are_refused_and_change_nothing(tmp_path):
    env = maze()
    writer, (first, opening) = EpisodeWriter(tmp_path / "a", env), env.reset(seed=0)
    obs, *_, info = env.step(0)

    def refused(kind, cause, call, *arguments):
        with pytest.raises(kind, match=cause):
            call(*arguments)

    refused(RuntimeError, "call start", writer.add, 0, 0.0, False, False, info, obs)
    refused(ValueError, "that of a reset", writer.start, obs, info)
    writer.start(first, opening)
    refused(RuntimeError, "already called", writer.start, first, opening)
    refused(RuntimeError, "no frames", writer.close)
    refused(ValueError, "order", writer.add, 0, 0.0, False, False, obs, info)
    refused(ValueError, "action", writer.add, 3, 0.0, False, False, info, obs)
    refused(ValueError, "reward", writer.add, 0, None, False, False, info, obs)
    refused(ValueError, "uint8", writer.add, 0, 0, False, False, info, obs | {HEAD: obs[HEAD] / 2})
    writer.add(0, 0.0, False, True, info, obs)
    refused(RuntimeError, "has ended", writer.add, 0, 0.0, False, False, info, obs)
    assert len(read_dataset(writer.close())["rows"]) == 1
    for call in writer.close, writer.abandon, writer.__enter__:
        refused(RuntimeError, "already closed", call)
    assert len(read_dataset(tmp_path / "a")["rows"]) == 1


def test_an_abandoned_episode_leaves_nothing(tmp_path):
    with record(EpisodeWriter(tmp_path / "a", maze()), maze(), [0]) as writer:
        writer.abandon()
    assert list(tmp_path.iterdir()) == []


def test_frames_outlast_an_exception_and_every_failed_close(tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    with (
        pytest.raises(KeyError, match="holds 2 frames"),
        EpisodeWriter(tmp_path / "a", maze()) as w,
    ):
        record(w, maze(), [0, 2])
        raise KeyError
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space left"):
        patch.setattr(parquet, "write_tasks", full_disk)
        w.close()
    assert list(tmp_path.iterdir()) == []
    shutil.copytree(FIXTURE, tmp_path / "a")
    with pytest.raises(FileExistsError, match="keeps its frames"):
        w.close()
    assert contents(tmp_path / "a") == contents(FIXTURE)
    assert [row["action"] for row in read_dataset(w.close(tmp_path / "b"))["rows"]] == [0, 2]


@pytest.fixture(scope="module")
def mixed(tmp_path_factory, twins):
    """Episodes of no split, and of test, train, test: ours and topogym's."""
    folder = tmp_path_factory.mktemp("mixed")
    ours, theirs = twins("native")
    train = export(folder / "train", maze(seed=2000), [2, 0])
    return [export(folder / "none", maze(), [0]), ours, train, theirs]


@pytest.mark.filterwarnings("ignore:assemble. episodes were reordered")
def test_we_assemble_what_topogym_does(mixed, tmp_path):
    before = list(map(contents, mixed))
    ours = assemble(iter(mixed), tmp_path / "ours")
    expected = oracle.reader.read_dataset(oracle.export.assemble(mixed, tmp_path / "theirs"))
    assert expected["info"]["splits"] == {"test": "0:2", "train": "2:3"}
    np.testing.assert_equal(read_dataset(tmp_path / "theirs"), expected)
    for found in read_dataset(ours), oracle.reader.read_dataset(ours):
        np.testing.assert_equal(found, expected)
    assert list(map(contents, mixed)) == before


def test_the_statistics_of_a_dataset_are_those_of_all_its_frames(mixed, tmp_path):
    rows = read_dataset(assemble(mixed, tmp_path))["rows"]
    stats = json.loads((tmp_path / "meta/stats.json").read_text())
    for key in HEAD, STATE, "action", "index":
        values = np.array([row[key] for row in rows], float)
        values = values.reshape(-1, 3) / 255 if key == HEAD else values
        assert stats[key]["count"] == [len(rows)]
        for stat in "min", "max", "mean", "std":
            assert np.ravel(stats[key][stat]) == pytest.approx(getattr(values, stat)(axis=0))
        if key != HEAD:
            assert stats[key]["q90"] == pytest.approx(np.ravel(np.quantile(values, 0.9, axis=0)))


def test_without_grouping_the_order_stays_and_a_scattered_split_has_no_range(mixed, tmp_path):
    with pytest.warns(UserWarning, match="among those of test"):
        dataset = read_dataset(assemble(mixed, tmp_path, group_by_split=False))
    assert [episode["length"] for episode in dataset["episodes"]] == [1, 5, 2, 5]
    assert dataset["info"]["splits"] == {"train": "2:3"}


def test_a_full_chunk_of_files_is_followed_by_another(mixed, tmp_path, monkeypatch):
    monkeypatch.setattr(schema, "FILES_PER_CHUNK", 3)
    rows = oracle.reader.read_dataset(assemble(mixed, tmp_path))["rows"]
    assert (tmp_path / "data/chunk-001/file-000.parquet").exists()
    assert [row["index"] for row in rows] == list(range(13))


def test_assemble_refuses_what_would_lose_repeat_or_confuse_episodes(twins, tmp_path):
    one, out = Path(shutil.copytree(twins("native")[0], tmp_path / "one")), tmp_path / "out"
    (tmp_path / "link").symlink_to(one)
    merged = assemble([one], tmp_path / "merged")
    damaged = Path(shutil.copytree(one, tmp_path / "damaged"))
    (damaged / "data/chunk-000/file-000.parquet").write_bytes(b"PAR1")
    slow = export(tmp_path / "slow", maze(), fps=2)
    before = contents(tmp_path)
    for inputs, target, cause in [
        ([], out, "no episodes"),
        (one, out, "list of folders"),
        ([one, tmp_path / "link"], out, "given twice"),
        ([one], one, "lies in the input"),
        ([one], one / "out", "lies in the input"),
        ([one], merged, "not empty"),
        ([one, merged], out, "already assembled"),
        ([one, damaged], out, "cut short"),
        ([one, slow], out, "differ in fps"),
        ([one, twins("waypoint")[0]], out, "differ in the feature 'action'"),
        ([one, twins("words")[0]], out, "differ in the feature 'observation.images.topdown'"),
        ([one, twins("fourway without a goal")[0]], out, "differ in motion"),
    ]:
        with pytest.raises((ValueError, FileExistsError), match=cause):
            assemble(inputs, target)
    assert contents(tmp_path) == before and not out.exists()


KILLED = """
import itertools, os, pickle, signal, sys
import pandas, pyarrow.pandas_compat, pyarrow.parquet
import topojax_gym_bridge as bridge
from topojax_gym_bridge.canonical import export

CHANGES = "os.rename", "os.rmdir", "os.remove"
folder, episode = sys.argv[1:]
options, opening, step = pickle.load(sys.stdin.buffer)
writer = export.EpisodeWriter(f"{folder}/unused", bridge.make(**options))
writer.start(*opening)
writer.add(*step)
jobs = {"close": writer.close, "assemble": lambda out: export.assemble([episode], out)}
for name, job in jobs.items():
    for moment in itertools.count():
        if not os.fork():
            count, place = itertools.count(), f"{folder}/{name}-{moment}"
            def kill(event, arguments):
                changes = event in CHANGES or (event == "open" and arguments[1] == "w")
                if changes and place in str(arguments[0]) and next(count) == moment:
                    os.kill(os.getpid(), signal.SIGKILL)
            os.mkdir(place)
            sys.addaudithook(kill)
            job(f"{place}/out")
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.wait()[1])
        print(name, moment, status, flush=True)
        if status != -signal.SIGKILL:
            break
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks a writer for each moment")
def test_a_kill_before_any_change_of_a_file_leaves_a_whole_dataset_or_none(tmp_path):
    env = maze()
    opening, (obs, *results) = env.reset(seed=0), env.step(0)
    given = pickle.dumps(({"id": MAZE, "size": 15, **SMALL}, opening, (0, *results, obs)))
    command = [sys.executable, "-c", KILLED, tmp_path, FIXTURE]
    report = subprocess.run(command, input=given, stdout=subprocess.PIPE, check=True, timeout=300)
    ends = [line.split() for line in report.stdout.decode().splitlines()]
    assert [name for name, _, status in ends if status == "0"] == ["close", "assemble"]
    assert sum(int(status) == -signal.SIGKILL for *_, status in ends) >= 20
    whole = {name: contents(tmp_path / f"{name}-{k}/out") for name, k, end in ends if end == "0"}
    for name, moment, _ in ends:
        out = tmp_path / f"{name}-{moment}/out"
        assert not out.exists() or contents(out) == whole[name]

    # The last of these lacked only its name.
    leftovers = [path for path in tmp_path.glob("close-*/*") if path.name != "out"]
    assert whole["close"] in [contents(path) for path in leftovers]
    with pytest.warns(UserWarning, match="left out"):
        merged = assemble([*leftovers, FIXTURE], tmp_path / "merged")
    assert contents(merged).keys() == whole["assemble"].keys()
    assert len(read_dataset(merged)["episodes"]) == 1
    for path in leftovers:
        with pytest.raises(ValueError, match="unfinished"):
            read_dataset(path)


def test_a_dataset_of_format_1_still_opens():
    """It holds a right turn, a move and a stop in the maze of size 15 and seed 2000."""
    dataset = read_dataset(FIXTURE)
    assert dataset["topo"]["topojax_format"] == 1
    assert dataset["info"]["splits"] == {"train": "0:1"}
    rows = dataset["rows"]
    assert [row["action.words"] for row in rows] == ["turn_right", "move_forward", "stop"]
    assert rows[1][STATE] == pytest.approx([0, 0, -np.pi / 2])
    assert rows[0][HEAD].shape == (16, 16, 3) and rows[2]["is_terminal"]
    np.testing.assert_equal(dataset, oracle.reader.read_dataset(FIXTURE))


TABLES = [
    "meta/tasks.parquet",
    *(f"{k}/chunk-000/file-000.parquet" for k in ("data", "meta/episodes")),
]


@pytest.mark.parametrize("file", ["meta/info.json", "meta/topo.json", *TABLES])
def test_a_file_that_is_cut_short_or_missing_is_named(episode, file):
    (episode / file).write_bytes((episode / file).read_bytes()[:-9])
    with pytest.raises(ValueError, match=f"{Path(file).name}.* cut short"):
        read_dataset(episode)
    (episode / file).unlink()
    with pytest.raises(ValueError, match=Path(file).name):
        read_dataset(episode)


def test_a_flipped_byte_among_the_frames_is_noticed(episode):
    path = episode / "data/chunk-000/file-000.parquet"
    data = bytearray(path.read_bytes())
    data[data.index(b"move_forward")] ^= 1
    path.write_bytes(data)
    with pytest.raises(ValueError, match="damaged"):
        read_dataset(episode)


VIDEO = {HEAD: {"dtype": "video", "shape": [16, 16, 3], "names": None}}


@pytest.mark.parametrize(
    ("file", "change", "cause"),
    [
        ("topo", {"topojax_format": 2}, "format 2, newer"),
        ("topo", {"spec_version": "2.0.0"}, "2.0.0, newer"),
        ("topo", {"episodes": {}}, "1 episode records, but has 0"),
        ("topo", {"side_streams": {"chat": {}}}, "side stream 'chat'"),
        ("info", {"codebase_version": "v2.1"}, "LeRobot's format v2.1"),
        ("info", {"codebase_version": "v4.0"}, "LeRobot's format v4.0"),
        ("info", {"total_frames": 4}, "4 frames, but has 3"),
        ("info", {"fps": "fast"}, "damaged: fps"),
        ("info", {"features": VIDEO}, "video feature"),
    ],
)
def test_a_newer_foreign_or_inconsistent_dataset_says_which(episode, file, change, cause):
    path = episode / f"meta/{file}.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    for call in read_dataset, lambda folder: assemble([folder], folder.parent / "out"):
        with pytest.raises(ValueError, match=cause):
            call(episode)


def test_what_is_no_dataset_is_called_so(tmp_path):
    with pytest.raises(FileNotFoundError, match="does not exist"):
        read_dataset(tmp_path / "absent")
    for path in tmp_path, __file__:
        with pytest.raises(ValueError, match="not a dataset"):
            read_dataset(path)


WITHOUT_PYARROW = """
import sys
sys.modules["pyarrow"] = None
import topojax_gym_bridge as bridge
from topojax_gym_bridge.canonical import export, manifest, reader

env = bridge.make("TopoJAX/Maze-50-v0", size=15, obs_mode="canonical")
assert manifest(env)["goals"]["n_goals"] == 1
for call, arguments in (export.EpisodeWriter, ["a", env]), (reader.read_dataset, ["a"]), (
    export.assemble, [["a"], "b"]
):
    try:
        call(*arguments)
    except ImportError as error:
        print(error)
"""


def test_without_pyarrow_the_layer_works_and_datasets_name_the_extra(tmp_path):
    printed = subprocess.check_output([sys.executable, "-c", WITHOUT_PYARROW], cwd=tmp_path)
    assert printed.count(b"topojax[lerobot]") == 3


def test_a_step_or_a_reset_from_elsewhere_is_refused(tmp_path):
    writer = EpisodeWriter(tmp_path / "episode", env := maze())
    with pytest.raises(ValueError, match="of another world"):
        writer.start(*maze(seed=4000).reset(seed=0))
    record(writer, env, [0, 0])
    obs, reward, *ending = env.step(1)
    with pytest.raises(ValueError, match="is turn_left, but the step took turn_right"):
        writer.add(0, reward, *ending, obs)
    with pytest.raises(ValueError, match="reward must be finite"):
        writer.add(1, np.nan, *ending, obs)
    env.reset(seed=0)
    obs, *results = env.step(1)
    with pytest.raises(ValueError, match="does not follow the last frame"):
        writer.add(1, *results, obs)
    (tmp_path / ".DS_Store").touch()
    writer.close()
    assert len(read_dataset(assemble(list(tmp_path.iterdir()), tmp_path / "all"))["rows"]) == 2
