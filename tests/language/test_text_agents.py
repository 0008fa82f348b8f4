"""`score` plays a function of conversations, and never pays for a reply twice."""

import importlib.util
import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.evaluation.test_score import FAR, NEAR, WORLDS, few_pictures  # noqa: F401
from tests.language.players import view_in, wander
from topojax import cli, levels
from topojax.suite import report, score, transfer

STORED = Path(__file__).parents[1] / "fixtures" / "release-3" / "text-half"
SURFACE = "TopoJAX/WhichSurface-v0"


class Model:
    def __init__(self, fails_at=None, name="small"):
        self.asked, self.batches, self.fails_at, self.name = [], [], fails_at, name

    def __call__(self, conversations):
        if len(self.batches) == self.fails_at:
            raise ConnectionError(f"{self.name} is down")
        self.asked += [hash(repr(each)) for each in conversations]
        self.batches.append(len(conversations))
        return [wander(each) for each in conversations]


def transcripts(folder):
    return {p.name: json.loads(p.read_text()) for p in Path(folder, "transcripts").glob("*.json")}


@pytest.mark.parametrize("protocol", ["independent", "consecutive", "search"])
def test_a_text_agent_scores_as_the_same_agent_on_arrays(protocol):
    def act(view):
        return 0 if view[2, 3] in (1, 5) else 2

    def reading(conversations):
        return [["left", "", "Forward."][act(view_in(c[-1]["content"]))] for c in conversations]

    rows = score(reading, WORLDS, protocol, 4)
    assert [row.pop("frozen_no_action") for row in rows] == [0, 0, 0]
    assert rows == score(lambda obs, first: [*map(act, obs)], WORLDS, protocol, 4)
    assert rows[1]["frozen_success"] > 0


@pytest.mark.parametrize("reply", ["", "\ud800\0 =1+1", "ha" * 10**6], ids=["empty", "odd", "huge"])
def test_a_reply_without_an_action_costs_a_step(reply, tmp_path):
    (row,) = score(lambda chats: [reply] * len(chats), [NEAR], episodes=1, out=tmp_path)
    assert (row["frozen_length"], row["frozen_success"], row["frozen_no_action"]) == (8, 0, 1)
    (saved,) = transcripts(tmp_path).values()
    first, answered, second, *_ = (message["content"] for message in saved["messages"])
    assert answered == reply[-100_000:] and "named no action" in second
    assert (view_in(first) == view_in(second)).all()
    assert saved["outcome"] == {"return": 0, "length": 8, "success": 0}


@pytest.mark.parametrize("protocol", ["independent", "consecutive"])
def test_a_failed_call_loses_no_reply_even_with_other_lanes(protocol, tmp_path):
    whole, failing, mended, idle = Model(), Model(fails_at=11), Model(), Model(fails_at=0)
    expected = score(whole, WORLDS, protocol, 4, out=tmp_path / "whole")
    with pytest.raises(ConnectionError):
        score(failing, WORLDS, protocol, 4, lanes=7, out=tmp_path / "cut")
    assert score(mended, WORLDS, protocol, 4, lanes=2, out=tmp_path / "cut") == expected
    assert sorted(failing.asked + mended.asked) == sorted(whole.asked)
    assert max(mended.batches) == 2
    assert transcripts(tmp_path / "cut") == transcripts(tmp_path / "whole")
    assert len(transcripts(tmp_path / "cut")) == 12
    assert score(idle, WORLDS, protocol, 4, out=tmp_path / "cut") == expected


KILLED = """
import os, signal
from pathlib import Path

def chat(conversations):
    if os.environ.get("DIE") and any(Path("out/transcripts").glob("*.json")):
        os.kill(os.getpid(), signal.SIGKILL)
    with open("asked", "a") as log:
        log.write("." * len(conversations))
    return ["forward"] * len(conversations)  # those that face the goal finish first
"""


def test_a_killed_eval_does_not_ask_again_for_finished_episodes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("killed_chat.py").write_text(KILLED)
    Path("near.txt").write_text("@G.\n...\n...")
    command = ["eval", "chat", "near.txt", "--import=killed_chat.py", "--episodes=12", "--out=out"]
    with monkeypatch.context() as patch:
        patch.setenv("DIE", "1")
        ran = subprocess.run([sys.executable, "-m", "topojax", *command], capture_output=True)
    assert ran.returncode == -signal.SIGKILL, ran.stderr
    finished = transcripts("out")
    assert 0 < len(finished) < 12
    Path("asked").unlink()
    cli.make_app()(command, standalone_mode=False)
    new = [each for name, each in transcripts("out").items() if name not in finished]
    assert len(new) == 12 - len(finished)
    assert len(Path("asked").read_text()) == sum(each["outcome"]["length"] for each in new)


def test_sigterm_saves_the_episodes_that_are_under_way(tmp_path):
    def stopped(conversations):
        if len(conversations[0]) > 3:
            signal.raise_signal(signal.SIGTERM)
        return ["left"]

    with pytest.raises(SystemExit, match="143"):
        score(stopped, [NEAR], episodes=1, out=tmp_path)
    assert [len(each["messages"]) for each in transcripts(tmp_path).values()] == [5]


def test_consecutive_episodes_are_one_conversation_that_the_agent_cannot_spoil():
    seen = []

    def meddling(conversations):
        seen.append(json.loads(json.dumps(conversations[0])))
        conversations[0][0]["content"] = "spoilt"
        conversations[0].insert(0, {"role": "system", "content": "Be brief."})
        return ["left"]

    score(meddling, [NEAR], "consecutive", 3)
    assert [message["role"] for message in seen[-1]] == ["user", "assistant"] * 23 + ["user"]
    assert all(earlier == seen[-1][: len(earlier)] for earlier in seen)
    assert "did not reach the goal.\n\nA new episode begins" in seen[-1][16]["content"]


def test_another_model_is_refused_in_a_finished_folder_and_no_key_is_stored(tmp_path):
    score(Model(name="sk-secret"), [NEAR], episodes=1, out=tmp_path)
    assert "sk-secret" not in (tmp_path / "run.json").read_text()
    with pytest.raises(ValueError, match=r"name.* changed"):
        score(Model(name="large"), [NEAR], episodes=1, out=tmp_path)


SCRIPT = """
import functools, types
pipeline = types.SimpleNamespace(model=types.SimpleNamespace(name_or_path={name!r}), calls=0)

def ask(chat, temperature):
    pipeline.calls += 1
    return "left" if pipeline and temperature else ""

def agent(chats, temperature):
    return [ask(chat, temperature) for chat in chats]

agent = functools.partial(agent, temperature={temperature})
"""


def test_a_finished_run_notices_what_an_edited_script_loads_or_sets(tmp_path):
    def run(name="small", temperature=0.5):
        exec(SCRIPT.format(name=name, temperature=temperature), script := {"__name__": "mine"})
        score(script["agent"], [NEAR], episodes=1, out=tmp_path)
        return script["pipeline"].calls

    assert (run(), run()) == (8, 0)
    with pytest.raises(ValueError, match=r"model\.name_or_path changed"):
        run(name="large")
    with pytest.raises(ValueError, match=r"agent\.temperature changed"):
        run(temperature=1.0)


CLASS = """
totals, VERSION = {"cost": 0.0}, 1

class Bot:
    model = "small"

    def __call__(self, chats):
        self.last = repr(len(chats[0]))
        totals["cost"] += 0.1
        return [self.ask(chat) for chat in chats]

    def ask(self, chat):
        return "left" * bool(self.model and VERSION and self.last)
"""


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("small", "large", "Bot.model"), ("left", "right", "Bot.ask"), ("}, 1", "}, 2", "VERSION")],
)
def test_an_edited_class_is_noticed_but_not_what_it_sets_as_it_plays(old, new, cause, tmp_path):
    def bot(source):
        exec(source, script := {"__name__": "mine"})
        return script["Bot"]()

    agent = bot(CLASS)
    agent.last = ""
    assert score(agent, [NEAR], episodes=1, out=tmp_path) == score(
        agent, [NEAR], episodes=1, out=tmp_path
    )
    with pytest.raises(ValueError, match=f"{cause}.* changed"):
        score(bot(CLASS.replace(old, new)), [NEAR], episodes=1, out=tmp_path)


HELPER = "WAY = 'left'\ndef ask(chat):\n    return WAY * 1\n"


@pytest.mark.parametrize(("old", "new"), [("left", "right"), ("* 1", "* 2")])
@pytest.mark.parametrize(
    "script",
    [
        "import aide\ndef agent(chats): return [aide.ask(c) for c in chats]",
        "from aide import ask\ndef agent(chats): return [ask(c) for c in chats]",
        "def agent(chats):\n    from aide import ask\n    return [ask(c) for c in chats]",
    ],
)
def test_an_edit_of_another_module_of_the_user_is_noticed(script, old, new, tmp_path, monkeypatch):
    def run(helper):
        (file := tmp_path / "aide.py").write_text(helper)
        module = importlib.util.module_from_spec(
            importlib.util.spec_from_file_location("aide", file)
        )
        exec(compile(helper, file, "exec"), vars(module))
        monkeypatch.setitem(sys.modules, "aide", module)
        exec(script, names := {"__name__": "mine"})
        return score(names["agent"], [NEAR], episodes=1, out=tmp_path / "run")

    assert run(HELPER) == run(HELPER)
    with pytest.raises(ValueError, match=r"aide\.ask.* changed"):
        run(HELPER.replace(old, new))


def test_the_report_of_a_question_mentions_a_function_that_was_mended(tmp_path):
    def chat(conversations):
        raise ConnectionError

    with pytest.raises(ConnectionError):
        score(chat, SURFACE, episodes=2, out=tmp_path / "mended")

    def chat(conversations):
        return ["Answer: torus"] * len(conversations)

    for name in "mended", "clean":
        score(chat, SURFACE, episodes=2, out=tmp_path / name)
        assert ("its code was changed" in report([tmp_path / name])) == (name == "mended")


def test_the_transcripts_of_format_1_are_not_asked_for_again(tmp_path):
    out = shutil.copytree(STORED, tmp_path / "run")
    stored, model = transcripts(out), Model()

    def chat(conversations):
        return model(conversations)

    (row,) = score(chat, SURFACE, episodes=2, max_steps=4, out=out)
    for name, now in transcripts(out).items():
        assert now["messages"][:5] == stored[name]["messages"] and len(now["messages"]) == 9
    assert model.batches == [2, 2] and row["frozen_length"] == 4


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("You see", "I see", "is not of this episode"),
        ('"format": 1', '"format": 2', "upgrade topojax"),
        ('"role"', '"part"', "is damaged.*delete that file"),
        ("}\n", "", "is not JSON.*delete that file"),
    ],
)
def test_a_transcript_that_does_not_fit_is_named(old, new, cause, tmp_path):
    score(Model(), [NEAR], episodes=1, out=tmp_path)
    path = tmp_path / "transcripts" / "world-0-episode-0.json"
    path.write_text(edited := path.read_text().replace(old, new))
    with pytest.raises(ValueError, match=f"world-0-episode-0.json.*{cause}"):
        score(Model(), [NEAR], episodes=1, out=tmp_path)
    assert path.read_text() == edited and (tmp_path / "results.csv").exists()


def test_levels_and_four_way_actions_have_text():
    def down(conversations):
        return ["DOWN"] * len(conversations)

    assert score(down, [FAR], episodes=1, actions="fourway")[0]["frozen_coverage"] == 0.33333
    (row,) = score(Model(), levels.sampler("scatter", size=7), episodes=3, max_steps=30)
    assert 0 < row["frozen_no_action"] < 0.5


async def asynchronous(conversations):
    return []


@pytest.mark.parametrize(
    ("agent", "worlds", "options", "cause"),
    [
        (lambda chats: "left", [NEAR], {}, "a list with a reply to each of its 4"),
        (lambda chats: ["left"], [NEAR], {}, "a list with a reply to each of its 4"),
        (lambda obs: np.zeros(len(obs), int), [NEAR], {}, "must reply with strings"),
        (lambda chats: [None] * 4, [NEAR], {}, "must reply with strings, got None"),
        (asynchronous, [NEAR], {}, "is async"),
        (Model(), [NEAR], {"obs_mode": "global"}, "not from obs_mode='global'"),
        (Model(), "TopoJAX/Retina-v0", {}, "only gridworlds and questions"),
        ("scripted", [NEAR], {}, "only a question"),
    ],
)
def test_a_misfit_is_refused_with_the_cause(agent, worlds, options, cause):
    with pytest.raises(ValueError, match=cause):
        score(agent, worlds, episodes=4, **options)


def test_transfer_refuses_a_text_agent(tmp_path):
    with pytest.raises(ValueError, match="give it to score"):
        transfer(Model(), test=[FAR], out=tmp_path)


def test_a_question_has_a_confusion_matrix_in_its_row_its_folder_and_its_report(tmp_path, capsys):
    def guess(conversations):
        return ["The answer is a torus."] * len(conversations)

    (guessed,) = score(guess, SURFACE, episodes=60, out=tmp_path / "guess")
    counts = np.array(guessed["frozen_confusion"])
    assert counts.shape == (6, 7) and counts[:, 3].sum() == 60 and counts[:, 3].all()
    assert guessed["frozen_success"] == counts[3, 3] / 60

    (silent,) = score(lambda obs, first: np.zeros(60, int), SURFACE, episodes=60)
    assert [row[-1] for row in silent["frozen_confusion"]] == counts[:, 3].tolist()

    command = ["eval", "scripted", SURFACE, "--episodes=60", f"--out={tmp_path / 'scripted'}"]
    cli.make_app()(command, standalone_mode=False)
    diagonal = ["klein", *map(str, counts[4, 3] * np.eye(7, dtype=int)[4])]
    assert diagonal in [line.split() for line in capsys.readouterr().out.splitlines()]

    text = report([tmp_path / "guess", tmp_path / "scripted"])
    assert diagonal in [line.replace("|", " ").split() for line in text.splitlines()]
    assert "100.0% [94.0, 100.0]" in text  # Wilson's lower end is 60 / (60 + 1.96²)
