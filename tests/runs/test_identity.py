"""A folder knows what made it: other values are refused, and other code unless it is accepted."""

import argparse
import dataclasses
import importlib
import json
import os
import re
import subprocess
import sys
import uuid
import venv
from pathlib import Path

import jax
import numpy as np
import pytest

import topojax
from tests.suite.drawn import room, split_of
from topojax.agents import PPOConfig
from topojax.cli.train import train_and_report
from topojax.runs.checkpoint import read_checkpoint
from topojax.suite import explore, report, score
from topojax.training import train
from topojax.training.problem import job_of
from topojax.training.run import Run, RunOptions
from topojax.training.settings import settle

TINY = PPOConfig(steps=32, lanes=4, rollout=8, minibatches=2, width=4)
SMALL = {"ppo": dataclasses.asdict(TINY), "episodes": 2}
SCRIPT = '''
import argparse, dataclasses, functools
import flax.linen as nn, jax, jax.numpy as jnp, numpy as np, optax, topojax
from topojax.agents.explorers import Method

SPEED = 3
TABLE = np.arange(99)
CONFIG = {"weight": 0.25, "steps": 1000}
options = argparse.Namespace(scale=0.125, resume=False)
steps = 41  # only the name of an attribute below

@jax.jit
def pick(draw, low=0):
    return low + (draw * SPEED).astype(jnp.int32)

class Base(Method):
    bias = 7

@dataclasses.dataclass(frozen=True)
class Mine(Base):
    def act(self, memory, percept, draw):
        """Walk."""
        if percept.steps.size: return memory, pick(draw)

class Net(nn.Module):
    width: int = 5
    @property
    def half(self):
        return self.width // 2
    @nn.compact
    def __call__(self, view):
        return nn.relu(nn.Dense(self.half)(view))

class Walker(nn.Module):
    @nn.compact
    def __call__(self, view):
        zero = self.param("bias", nn.initializers.zeros, 1) * jnp.ones((len(view), 1))
        return zero + jnp.array([[0, 0, 9]]), zero

def costing(cost):
    return lambda part: cost * TABLE[0] * CONFIG["weight"] * options.scale

@dataclasses.dataclass(frozen=True)
class Costly(topojax.Wrapper):
    cost: float = 0.01
    def step(self, key, state, action, params):
        state, ts = self.env.step(key, state, action, params)
        return state, ts._replace(reward=ts.reward - self.cost)

def factory():
    env, params = topojax.make(topojax.World.from_text("@..\\n...\\n..G"), max_steps=5)
    return Costly(env), params

topojax.register("Edited/Room-v0", factory)
THINGS = dict(
    method=Mine(), network=Net(), loss=costing(0.5), optimiser=optax.sgd(0.003),
    partial=functools.partial(pick, low=1), names={"b", "a", "c"},
    env=factory(),
)
'''


@pytest.fixture
def script(tmp_path, monkeypatch):
    """Import the script, after an edit, as a new process would."""
    name = f"script_{uuid.uuid4().hex}"
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(topojax.registry, "_FACTORIES", dict(topojax.registry._FACTORIES))
    monkeypatch.setattr(topojax.registry, "_LISTENERS", [])

    def load(old="", new=""):
        assert old in SCRIPT
        (tmp_path / f"{name}.py").write_text(SCRIPT.replace(old, new, 1))
        sys.modules.pop(name, None)
        importlib.invalidate_caches()
        return importlib.import_module(name)

    return load


def changes(first, second):
    return second.other_values(first) + second.other_code(first)


def identity_of(module):
    from topojax.runs.description import describe

    return describe(**module.THINGS)


@pytest.mark.portable
@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("pick(draw)", "pick(1 - draw)", "Mine.act"),
        ("low + (draw", "low - (draw", "pick in Mine.act"),
        ("SPEED = 3", "SPEED = 2", "SPEED in pick"),
        ("low=0", "low=1", "defaults in pick"),
        ("bias = 7", "bias = 8", "Base.bias"),
        ("bias = 7", "bias = 7\n    def learn(self, memory, key, trajectory): pass", "class Base"),
        ("nn.relu", "nn.tanh", "Net.__call__"),
        ("width // 2", "width // 3", "Net.half"),
        ("Net()", "Net(6)", "network.width"),
        ("costing(0.5)", "costing(0.75)", "cost in loss"),
        ("np.arange(99)", "np.arange(99) // 2", "TABLE in loss"),
        ("0.25", "0.26", "CONFIG['weight'] in loss"),
        ("0.125", "0.126", "options.scale in loss"),
        ("0.003", "0.004", "optimiser"),
        ("low=1", "low=2", "partial.keywords['low']"),
        ('"c"}', '"d"}', "names"),
    ],
)
def test_an_edit_is_found_by_name(script, old, new, named):
    found = changes(identity_of(script()), identity_of(script(old, new)))
    assert any(name.startswith(named) for name in found), found


@pytest.mark.portable
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("SPEED = 3", "# How fast.\n\n\nSPEED = (\n    3\n)"),
        ('"""Walk."""', '"""Stroll."""  # or run'),
        ("size: return memory, pick(draw)", "size:\n            return (memory,\n pick(draw))"),
        ('"steps": 1000', '"steps": 2000'),
        ("resume=False", "resume=True"),
        ("steps = 41", "steps = 42\ndef unused(): pass"),
    ],
)
def test_comments_formatting_and_what_is_not_read_are_no_difference(script, old, new):
    assert changes(identity_of(script()), identity_of(script(old, new))) == []


def test_a_file_that_was_edited_after_its_import_is_not_taken_for_the_code_that_runs(script):
    running = script()
    before, edited = identity_of(running), script("pick(draw)", "pick(1 - draw)")
    assert changes(before, identity_of(running)) == []
    assert changes(identity_of(running), identity_of(edited)) == ["Mine.act"]


@pytest.mark.parametrize(
    "libraries", ["its own", "pip --target", "pip --target .", "partly another environment's"]
)
def test_another_process_finds_the_same_identity_and_no_code_of_libraries(
    script, tmp_path, libraries
):
    module, python, variables = script(), sys.executable, dict(os.environ)
    if libraries != "its own":
        venv.create(tmp_path / "empty", symlinks=True)
        python, target = tmp_path / "empty/bin/python", tmp_path / "target"
        folders, installed = [Path(topojax.__file__).parents[1], target], Path(jax.__path__[0])
        if libraries == "pip --target":
            target.symlink_to(installed.parent)
        elif libraries == "pip --target .":
            for entry in installed.parent.iterdir():
                if not (tmp_path / entry.name).exists():
                    (tmp_path / entry.name).symlink_to(entry)
        else:
            target.mkdir()
            (target / "jax").symlink_to(installed)
            folders.append(installed.parent)
        variables["PYTHONPATH"] = os.pathsep.join(map(str, folders))
    (tmp_path / "plain.py").write_text("def helper(): return 1")
    program = (
        f"import {module.__name__} as m; from topojax.runs.description import describe; "
        "import plain; assert describe(helper=plain.helper).code, 'taken for a library'; "
        "import msgspec; print(msgspec.json.encode(describe(**m.THINGS)).decode())"
    )
    printed = subprocess.check_output([python, "-c", program], cwd=tmp_path, env=variables)
    theirs = json.loads(printed)
    ours = identity_of(module)
    assert theirs == {"values": ours.values, "code": ours.code}
    classes = sorted(name for name in ours.code if name.startswith("class "))
    assert classes == ["class Base", "class Costly", "class Mine", "class Net"]


def test_an_edited_method_is_refused_unless_accepted_and_that_is_recorded(script, tmp_path):
    out = tmp_path / "run"
    run = {"split": split_of([room()]), "steps": 50, "eval_episodes": 0}
    first = explore(script().Mine(), **run, out=out)
    edited = script("pick(draw)", "pick(1 - draw)").Mine()
    with pytest.raises(ValueError, match=r"Mine\.act changed.*--accept-code-change"):
        explore(edited, **run, out=out)
    explore(edited, **run, out=tmp_path / "apart", seed=1)
    assert "apart)" in report([out, tmp_path / "apart"])  # and not two seeds of one method

    assert explore(edited, **run, out=out, accept_code_change=True) == first
    assert explore(edited, **run, out=out) == first
    (change,) = json.loads((out / "run.json").read_text())["identity"]["accepted"]
    assert (change["changed"], change["progress"]) == (["Mine.act"], "1 finished parts")
    assert "its code was changed" in report([out])
    assert "apart)" in report([out, tmp_path / "apart"])  # its rows are still the former code's


def test_an_edited_network_is_not_played_until_accepted_and_is_then_scored_anew(script, tmp_path):
    out, made = (
        tmp_path / "run",
        topojax.make(topojax.World.from_text("@G.\n...\n..."), max_steps=4),
    )
    how = {"out": out, "heldout": made, "heldout_episodes": 20, "resume": True}
    before = train(*made, TINY, network=script().Walker(), **how).summary["heldout_success"]
    edited = script("[0, 0, 9]", "[9, 0, 0]")  # it only turns
    with pytest.raises(ValueError, match=r"other code: Walker\.__call__ changed"):
        score(out, [room()])
    run = train(*made, TINY, network=edited.Walker(), accept_code_change=True, **how)
    assert before > 0 and run.summary["heldout_success"] == run.history["heldout/success"][-1] == 0
    assert re.search(r"its code was changed\).* 0\.0% ", report([out]))


def test_a_sweep_over_a_global_does_not_reuse_the_first_values_program(script, tmp_path):
    module, run = script("@jax.jit\n", ""), {"steps": 200, "eval_episodes": 0}
    cells = []
    for module.SPEED in 3, 2:  # with two actions it only turns
        (row,) = explore(module.Mine(), split_of([room()]), **run, out=tmp_path / str(len(cells)))
        cells.append(round(row["coverage"] * 49))
    assert cells[0] > 1 == cells[1]


@pytest.mark.portable
def test_options_count_where_they_are_read_however_they_are_held(tmp_path, monkeypatch):
    from topojax.runs.description import describe

    class Flags:
        def __getattr__(self, name):
            return vars(options)[name]

    class Keeping(topojax.Wrapper):
        def __init__(self, env, options):
            self.env, self.options = env, options

        def step(self, key, state, action, params):
            import own_settings

            return self.options.cost, own_settings.RATE, os.getenv("SLIP"), flags.gain, bag.get("n")

    def identity():
        return describe(env=Keeping(None, options))

    (tmp_path / "own_settings.py").write_text("RATE = 1")
    monkeypatch.syspath_prepend(tmp_path)
    options, bag = argparse.Namespace(cost=1, gain=1, resume=False), {"n": 1, "name": "a"}
    flags = Flags()
    before = identity()
    options.resume, bag["name"] = True, "b"
    assert changes(before, identity()) == []
    options.cost = options.gain = bag["n"] = sys.modules["own_settings"].RATE = 2
    monkeypatch.setenv("SLIP", "1")
    found = " ".join(changes(before, identity()))
    assert all(name in found for name in ("options.cost", "flags.gain", "['n']", "RATE", "SLIP"))


def test_an_imported_environment_resumes_only_with_its_defaults_and_its_code(script, tmp_path):
    out = tmp_path / "run"
    script()
    summary = train_and_report({"ids": ["Edited/Room-v0"], **SMALL}, out)
    script("0.01", "5.0")
    with pytest.raises(ValueError, match=r"env\.cost was 0\.01, now 5\.0"):
        train_and_report({}, out, resume=True)
    script("- self.cost", "+ self.cost")
    with pytest.raises(ValueError, match=r"Costly\.step changed"):
        train_and_report({}, out, resume=True)
    train_and_report({}, out, resume=True, options=RunOptions(accept_code_change=True))
    (change,) = read_checkpoint(out / "checkpoint.topojax").meta["identity"]["accepted"]
    assert change["progress"] == "1 iterations"
    assert json.loads((out / "earlier/1/summary.json").read_text()) == summary
    assert summary["heldout_success"] is None and 0 <= summary["train_success"] <= 1  # one map


def test_training_resumes_only_with_the_same_params(tmp_path, monkeypatch):
    monkeypatch.setattr("topojax.training.trainer.finish", lambda run: run.advance(0))
    bank = topojax.Bank([room((2, 2)), room((3, 3))])
    env, params = topojax.make(bank, max_steps=5, world_weights=[1, 1], p_slip=0.25)
    train(env, params, TINY, out=tmp_path)
    for changed, named in (
        ({"max_steps": 6}, r"max_steps was 5, now 6"),
        ({"world_weights": [1, 3]}, r"world_weights was \[1.0, 1.0\], now \[1.0, 3.0\]"),
        ({"p_slip": 0.5}, r"p_slip was 0.25, now 0.5"),
    ):
        options = {"max_steps": 5, "world_weights": [1, 1], "p_slip": 0.25} | changed
        with pytest.raises(ValueError, match=named):
            train(*topojax.make(bank, **options), TINY, out=tmp_path, resume=True)


def test_eval_refuses_a_bank_that_was_rebuilt_since_training(tmp_path):
    worlds = [room((x, y)) for x, y in np.ndindex(4, 4) if x]
    topojax.Bank(worlds[:6]).save(tmp_path / "a.bank")
    job = job_of(settle({"bank": tmp_path / "a.bank", **SMALL}))
    Run(job, tmp_path / "run", RunOptions()).advance(0)
    topojax.Bank(worlds).save(tmp_path / "a.bank")
    with pytest.raises(ValueError, match=r"a\.bank have changed since this run was trained"):
        score(tmp_path / "run", None)
