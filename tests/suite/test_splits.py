import csv
import io
import json
import re
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from topojax import register_family, spec
from topojax.bank import build_bank
from topojax.suite import SPLITS, load_split
from topojax.suite.catalogue import orders_of
from topojax.suite.splits import as_split
from topojax.worlds.families.draft import Role
from topojax.worlds.world import World

HEADER = "template_id,size,seed,placement_jitter,betti_z2"
ROWS = ["TopoJAX/Decoys2-50-v0,40,7,2,1 2 0", "TopoJAX/TopTorus-50-v0,50,8,0,1 2 1"]
PLAIN = "\n".join([HEADER, *ROWS]) + "\n"


def written(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "mine.csv"
    path.write_bytes(text.encode(encoding))
    return path


def digests(bank):
    return [world.digest() for world in bank.worlds]


def test_the_splits_have_the_published_numbers_of_rows():
    published = [189, 378, 189, 189, 324, 27, 306, 36]
    for prefix in "", "TopoJAX/":
        assert [len(orders_of(prefix + name)) for name in SPLITS] == published


def test_a_bare_name_means_the_published_worlds():
    orders = orders_of("test")
    assert {order.recipe.id.partition("/")[0] for order in orders} == {"TopoGym"}
    assert {order.seed for order in orders} == {4000, 4001, 4002}
    assert {(o.unit, o.aliases) for o in orders if o.aliases} == {("Dilution-50", "ShapeSq-50")}
    grids = [order.recipe for order in orders if order.recipe.entry.slice == "GridWorld2D"]
    jitters = {(recipe.size[0], recipe.config["placement_jitter"]) for recipe in grids}
    assert jitters == {(50, 3), (100, 6), (200, 12), (400, 25)}


def test_anywhere_has_rooms_at_random_on_every_surface_and_mazes_each_with_a_seed_of_its_own():
    val, test = orders_of("TopoJAX/anywhere-val"), orders_of("TopoJAX/anywhere-test")
    seeds = {order.seed for order in val + test}
    assert len(seeds) == len(val) + len(test) == 2 * 228
    assert not seeds & {order.seed for name in SPLITS for order in orders_of(name)}
    configs = [order.recipe.config for order in test if not order.unit.startswith("Maze")]
    assert len(configs) == 216
    assert {(each["placement"], each["start_placement"]) for each in configs} == {("random",) * 2}
    assert len({(each["base"], each["size"]) for each in configs}) == 6 * len((50, 100, 200))


def test_the_fields_in_a_template_ids_brackets_are_read_back(tmp_path):
    fields = {"base": "klein", "size": (16, 12), "door_tries": (2, 3), "goal_in_chamber": True}
    split = as_split(build_bank("TopoJAX/Grid2D-v0", range(2), n_holes=0, **fields))
    split.to_csv(tmp_path / "mine.csv")
    assert digests(load_split(tmp_path / "mine.csv").bank) == digests(split.bank)
    with pytest.raises(ValueError, match=r"line 2: .*'bass'"):
        load_split(written(tmp_path, "template_id,seed\nTopoJAX/Grid2D-v0[bass=klein],0\n"))


def test_held_out_worlds_are_never_trained_on():
    def values(name, read):
        return {read(order.recipe.entry) for order in orders_of(name)}

    held = values("family-holdout-test", lambda entry: entry.family)
    assert held == {"GiveUp", "Bottleneck", "SpaceWarp", "SearchRescue"}
    assert not held & values("family-holdout-train", lambda entry: entry.family)
    assert values("size-extrapolation-test", lambda entry: entry.size) == {200, 400}
    assert values("size-extrapolation-train", lambda entry: entry.size) == {50, 60, 61, 100}


def test_a_published_row_loads_with_its_published_figures(tmp_path):
    text = "template_id,size,seed,placement_jitter\nTopoGym/Decoys4-50-v0,50,4000,3"
    (row,) = load_split(written(tmp_path, text)).rows
    assert (row["horizon"], row["optimal_actions"], row["n_free_cells"]) == (210, 68, 2217)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (PLAIN, "utf-8-sig"),
        (PLAIN.replace(",", "\t"), "utf-16"),
        (PLAIN.replace("\n", "\r"), "utf-8"),
        (PLAIN.replace(",", " , "), "utf-8"),
        (PLAIN.replace(",7,", ",7.0,").replace("1 2 0", '"[1, 2, 0]"'), "utf-8"),
        ("sep=;\n" + PLAIN.replace(",", ";"), "utf-8"),
        ("Mes mondes, été\n" + PLAIN, "cp1252"),
        (
            "My worlds, by seed;;;\r\n\r\nSEED;Placement Jitter;Template_ID;Size;\r\n;;;\r\n"
            '7;2;"TopoJAX/Decoys2-50-v0";40;\r\n\r\n8;;TopoJAX/TopTorus-50-v0\r\n;;;\r\n',
            "utf-8-sig",
        ),
    ],
)
def test_a_csv_as_a_spreadsheet_saves_it_gives_the_same_worlds(tmp_path, text, encoding):
    expected = digests(build_bank("TopoJAX/Decoys2-50-v0", [7], size=40, placement_jitter=2))
    expected += digests(build_bank("TopoJAX/TopTorus-50-v0", [8]))
    split = load_split(written(tmp_path, text, encoding))
    assert digests(split.bank) == expected
    assert [row["unit"] for row in split.rows] == ["Decoys2-40", "TopTorus-50"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\n\n" + PLAIN.replace("seed", "sed"), "line 3: .* lacks the required column seed"),
        ("unit,size\nMaze-50,50", "line 1: .* template_id and seed"),
        ("Title\n" + PLAIN.replace("1 2 1", "1 3 1"), r"line 4: betti_z2 .* \(1, 3, 1\), but"),
        ("template_id,seed,horizon\nTopoJAX/Maze-50-v0,0,7", "line 2: horizon is recorded as 7"),
        ("template_id,seed,canonical_config\nTopoJAX/Maze-50-v0,0,x", "line 2: canonical_config"),
        (PLAIN.replace("1 2 0", "1/2/2000"), "line 2: betti_z2 must be three numbers"),
        (PLAIN.replace(",8,", ",4.000,"), "line 3: seed must be a whole number"),
        (PLAIN.replace(",8,", ",,"), "line 3: seed is empty"),
        (PLAIN.replace(",7,", ",4,000,"), "line 2: the row has 6 cells"),
        (PLAIN.replace("Decoys2", "Decoy2"), "line 2: .*did you mean 'TopoJAX/Decoys2-50-v0'"),
        (PLAIN.replace("size", "Seed"), "line 1: .* seed twice"),
        (HEADER, "no rows below"),
        ("\n", "is empty"),
        ("PK\3\4\0\0", "save the sheet as CSV"),
    ],
)
def test_a_faulty_csv_is_refused_with_its_line(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        load_split(written(tmp_path, text))


def test_an_unknown_split_is_refused():
    with pytest.raises(ValueError, match="did you mean 'test'"):
        load_split("tset")
    with pytest.raises(ValueError, match="no split file"):
        load_split("absent.csv")


def test_every_way_of_naming_a_world_gives_the_same_row(tmp_path):
    maze = "TopoJAX/Maze-50-v0"
    bank, listed = build_bank(maze), written(tmp_path, f"template_id,seed\n{maze},0")
    bank.save(tmp_path / "saved")
    ways = maze, [maze], bank, tmp_path / "saved", listed, str(listed), bank.world(0), bank.worlds
    for split in map(as_split, ways):
        assert digests(split.bank) == digests(bank) and as_split(split) is split
        assert split.rows[0] | {"split": "mine"} == load_split(listed).rows[0]
    for wrong, message in ("TopoJAX/Mace-50-v0", maze), ("tset", "'test'"), ([], "empty"):
        with pytest.raises(ValueError, match=message):
            as_split(wrong)


def test_different_worlds_have_different_labels_and_their_recipes_build_them_again():
    fields = {}, {"base": "torus"}, {"n_holes": 1}, {"size": (19, 21)}, {"placement_jitter": 1}
    generated = [build_bank("TopoJAX/Decoys0-50-v0", **{"size": 19} | f).world(0) for f in fields]
    generated += [spec.Torus(15).holes(1), spec.Torus(15).holes(2), spec.Klein(15).holes(1)]
    drawn = [World.from_text(f"@..\n{row}\n..G") for row in ("...", ".#.")]
    splits = [as_split([world]) for world in generated + drawn]
    labels = [(r["unit"], r["template_id"], r["placement_jitter"]) for s in splits for r in s.rows]
    assert len({label[1:] for label in labels}) == len({label[::2] for label in labels}) == 10
    assert labels[1][:2] == ("Decoys0-19[base=torus]", "TopoJAX/Decoys0-50-v0[base=torus]")
    for split in splits[:-2]:
        assert [split.recipes[0].build(0).digest()] == digests(split.bank)
    assert as_split(drawn).recipes == (None, None)


def test_worlds_of_a_family_that_was_registered_anew_are_told_apart():
    def draw(draft):
        draft.roles[2, len(worlds) + 1] = Role.WALL
        draft.place_start()
        draft.place_goal()

    worlds = []
    for _ in range(2):
        register_family("Mine/moved-v0", draw, size=5)
        worlds += build_bank("Mine/moved-v0").worlds
    assert len({row["template_id"] for row in as_split(worlds).rows}) == 2


def test_an_exported_split_reads_back_and_croissant_describes_it(tmp_path):
    split = load_split(written(tmp_path, PLAIN))
    split.to_croissant(tmp_path / "out.json")
    assert load_split(tmp_path / "out.csv").rows == split.rows
    metadata = json.loads((tmp_path / "out.json").read_text())
    assert metadata["distribution"][0]["contentUrl"] == "out.csv"
    assert [field["name"] for field in metadata["recordSet"][0]["field"]] == list(split.rows[0])


def small(*rows, header="template_id,seed,size,note"):
    return "\n".join([header, *(f"TopoJAX/Maze-50-v0,{row}" for row in rows)]) + "\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (small("1,7,easy", '2,7,"', "3,7,hard", '4,7,"'), "line 3: a quote"),
        (small("1,7,easy", '2,7,"', '3,7,"'), "line 3: a quote"),
        (small("1,7,easy", '2,7,"', "3,7,hard"), "line 3: a quote"),
        (small('2.0,7,"', '3.0,7,"'), "line 2: a quote"),
        ("a,template_id,seed,b\n" + '"x, y",TopoJAX/Maze-50-v0,1,"\n' * 2, "line 2: a quote"),
        (small("1,7", '2,"'), "line 3: a quote"),
        (small('1,7,"tall', "2,7,", '3,7,6"'), "line 2: a quote"),
        (small("1,7", '2,7,6"', "3,7", header='template_id,seed,size,"note'), "line 1: a quote"),
        (small("1,7") + '",2,7\n",3,7\n', "line 3: a quote"),
        ("TopoJAX/Maze-50-v0,1,7,a\n" + small("2,7,b"), "line 1: this row lies above the header"),
        (small("4.00E+03,7"), "line 2: seed is '4.00E.03', which a spreadsheet may have rounded"),
        (small("1.5E+00,7"), "line 2: seed must be a whole number"),
    ],
)
def test_no_row_vanishes_or_changes_in_silence(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        load_split(written(tmp_path, text))


def test_notes_of_several_lines_and_exact_scientific_numbers_are_read(tmp_path):
    text = small('1E+00,7,"one, two,\nthree, 4"', '4.001E+03,7.00E+00,6" wide', '"1,2E+01",7')
    rows = load_split(written(tmp_path, text)).rows
    assert [(row["seed"], row["size"]) for row in rows] == [(1, 7), (4001, 7), (12, 7)]


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ("sizes", "line 1: the column 'sizes' is ignored; did you mean 'size'"),
        ("Grid size", "did you mean 'size'"),
        ("jitter", "did you mean 'placement_jitter'"),
    ],
)
def test_a_column_that_looks_meant_is_ignored_with_a_warning(tmp_path, column, message):
    with pytest.warns(UserWarning, match=message):
        split = load_split(written(tmp_path, small("1,7", header=f"template_id,seed,{column}")))
    assert (split.rows[0]["size"], split.rows[0]["placement_jitter"]) == (50, 0)


def test_a_generator_field_must_be_that_of_the_id(tmp_path):
    header = "template_id,seed,size,base"
    assert len(load_split(written(tmp_path, small("1,7,Square", header=header)))) == 1
    with pytest.raises(ValueError, match=r"line 2: base is 'torus', but .* has 'square'"):
        load_split(written(tmp_path, small("1,7,torus", header=header)))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: "a word, or; two\n" * 400_000, "no line of the first 64 KiB is a better header"),
        (lambda: "1," * 3_000_000, "no line of the first 64 KiB is a better header"),
        (lambda: "template_id,seed\n" + "a,1\n" * 300_000, "line 2: unknown id 'a'"),
        (
            lambda: small(*(f"{seed},2047" for seed in range(40_000))),
            r"'mine' of 40,000 worlds, of size up to 2047×2047, .* only [\d,.]+ GiB is available",
        ),
    ],
)
def test_what_is_too_large_is_refused_at_once_with_the_limit(tmp_path, make, message):
    path, began = written(tmp_path, make()), time.process_time()
    with pytest.raises(ValueError, match=message):
        load_split(path)
    assert time.process_time() - began < 2


@settings(max_examples=60)
@given(
    st.lists(
        st.tuples(st.integers(0, 3), st.text('ab "\n,;#', max_size=4)), min_size=1, max_size=4
    ),
    st.sampled_from(",;\t|"),
    st.booleans(),
)
def test_any_notes_give_every_world_or_an_error_with_a_line(tmp_path, rows, delimiter, quoted):
    table = [("template_id", "seed", "size", "note")]
    table += [("TopoJAX/Maze-50-v0", str(seed), "7", note) for seed, note in rows]
    text = io.StringIO()
    if quoted:
        csv.writer(text, delimiter=delimiter).writerows(table)
    else:
        text.write("\n".join(map(delimiter.join, table)))
    try:
        split = load_split(written(tmp_path, text.getvalue()))
    except ValueError as error:
        assert not quoted and re.search(r"mine.csv, line \d+: ", str(error))
    else:
        assert [row["seed"] for row in split.rows] == [seed for seed, _ in rows]
