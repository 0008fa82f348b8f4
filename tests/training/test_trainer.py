"""`train`, with users' networks, wrappers, losses and metrics; and `evaluate`."""

import csv
import dataclasses
import importlib.util

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import topojax
from tests.agents.toys import Cue
from topojax import World
from topojax.agents import PPO, Policy, PPOConfig, evaluate, load_policy, visible_codes
from topojax.runs.folder import claimed
from topojax.training import Replay, settings, train
from topojax.wrappers import CountBonus, FrameStack

KEY = jax.random.key(0)
TINY = PPOConfig(steps=512, lanes=16, rollout=8, minibatches=2, width=8)
ROOM = World.from_text("@..\n...\n..G")


class Own(nn.Module):
    @nn.compact
    def __call__(self, obs):
        hidden = nn.tanh(nn.Dense(8)(obs.reshape(len(obs), -1) / 9))
        return nn.Dense(3)(hidden), nn.Dense(1)(hidden), {"hidden": hidden}


class Recalling(nn.Module):
    def blank_memory(self, lanes):
        return {"sum": jnp.zeros((lanes, 8))}

    @nn.compact
    def __call__(self, memory, obs):
        total = memory["sum"] + nn.Dense(8)(nn.one_hot(obs, 4))
        return {"sum": total}, nn.Dense(2)(total), nn.Dense(1)(total)


def rows_of(folder):
    return list(csv.DictReader((folder / "metrics.csv").read_text().splitlines()))


def untrained(env, params):
    network = PPO(env, TINY, visible_codes(env, params)).network
    return Policy(network, jax.jit(network.start)(KEY))


def test_one_call_trains_logs_and_resumes_with_the_users_own_parts(tmp_path):
    env, params = topojax.make(ROOM, max_steps=6)
    env = FrameStack(CountBonus(env, 0.1), 2)
    own = {
        "network": Own(),
        "extra_loss": lambda part: (
            (part.extras["hidden"] ** 2).mean() - 3 * part.policy.log_probs[..., 0]
        ),
        "metrics": lambda rollout: {
            "left": rollout.action == 0,
            "bonus": rollout.info["intrinsic_reward"],
        },
        "out": tmp_path,
        "runs": 2,
        "heldout": topojax.make(World.from_text("@#.\n##.\n..G"), max_steps=2)[1],
        "heldout_episodes": 4,
        "log": "tensorboard",
    }
    config = dataclasses.replace(TINY, steps=2560, learning_rate=0.03)
    first = train(env, params, config, **own)
    assert first.history["left"][0].max() < 0.7 and first.history["left"][-1].min() > 0.8
    rows = rows_of(tmp_path)
    assert [(row["step"], row["seed"]) for row in rows[:3]] == [
        ("128", "0"),
        ("128", "1"),
        ("256", "0"),
    ]
    assert (
        len(rows) == 40 and 0 < float(rows[0]["bonus"]) < 0.1 and 0 < float(rows[-1]["length"]) <= 6
    )
    events = next(tmp_path.glob("tensorboard/*")).read_bytes()
    assert b"left/seed-1" in events and b"heldout/return/seed-1" in events
    walled_in = {
        "heldout_success": 0,
        "heldout_length": 2,
        "heldout_return": 0.1 / 2**0.5 + 0.1 / 3**0.5,
    }
    assert {name: first.summary[name] for name in walled_in} == pytest.approx(walled_in)
    chex.assert_trees_all_equal(
        load_policy(tmp_path, 1, network=Own()).weights, first.policies[1].weights
    )
    with pytest.raises(ValueError, match=r"network=Own\(\.\.\.\)"):
        load_policy(tmp_path)
    with pytest.raises(ValueError, match=r"env.n was 2, now 3"):
        train(FrameStack(env.env, 3), params, config, resume=True, **own)

    (tmp_path / "summary.json").write_text('{"version": 1, "mine": true}')
    longer = train(env, params, dataclasses.replace(config, steps=2816), resume=True, **own)
    assert (tmp_path / "summary.json").read_text() == '{"version": 1, "mine": true}'
    assert longer.summary["steps"] == 2816
    np.testing.assert_array_equal(longer.history["kl"][:20], first.history["kl"])
    assert len(rows_of(tmp_path)) == 44


@pytest.mark.slow
def test_a_users_recurrent_network_learns_to_remember(tmp_path):
    config = PPOConfig(steps=10_000, lanes=32, rollout=8, minibatches=2, learning_rate=0.03)
    policy = train(Cue(), None, config, network=Recalling(), out=tmp_path).policy
    assert evaluate(policy, Cue(), None, KEY, 200)["success"] > 0.9


def test_a_state_may_hold_a_key_and_wandb_logs_offline(tmp_path, monkeypatch):
    class Keyed(topojax.Wrapper):
        def reset(self, key, params):
            state, ts = self.env.reset(key, params)
            return topojax.WrappedState(state, key), ts

        def step(self, key, state, action, params):
            inner, ts = self.env.step(key, state.inner, action, params)
            return topojax.WrappedState(inner, key), ts

    for name, value in {"MODE": "offline", "ERROR_REPORTING": "false", "SILENT": "true"}.items():
        monkeypatch.setenv(f"WANDB_{name}", value)
    for name in "CACHE", "CONFIG", "DATA":
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path))
    wandb = importlib.import_module("wandb")
    with wandb.init(dir=tmp_path) as callers:
        callers.log({"own": 1}, step=1000, commit=True)  # too far on to take the rows
        train(Keyed(Cue()), None, TINY, out=tmp_path / "run", log=["wandb"])
        assert wandb.run is callers
    wandb.teardown()
    assert b"value_loss" in next(tmp_path.glob("run/wandb/offline-*/*.wandb")).read_bytes()


@pytest.mark.parametrize(
    "options", [{"obs_mode": "rgb"}, {"obs_mode": "dict"}, {"obs_mode": "global"}]
)
def test_the_convolutional_network_reads_every_kind_of_picture(options):
    env, params = topojax.make(ROOM, **options)
    ppo = PPO(env, dataclasses.replace(TINY, network="conv"))
    state, metrics = jax.eval_shape(ppo.train, KEY, params)
    assert state.weights["params"]["Conv_0"]["kernel"].shape[2] == (
        3 if env.tile else 10 * (1 + (env.obs_mode == "global"))
    )
    assert metrics["kl"].shape == (4,)


def test_a_run_whose_loss_is_infinite_stops_and_keeps_its_last_good_checkpoint(tmp_path):
    env, params = topojax.make(
        ROOM, max_steps=99, reward_fn=lambda _, __, after, *___: 1e30 * (after.steps > 16)
    )
    with pytest.raises(
        ValueError, match=r"after step 256: value_loss is not finite.*another --out"
    ):
        train(env, params, TINY, out=tmp_path, checkpoint_seconds=0)
    assert len(rows_of(tmp_path)) == 2
    chex.assert_tree_all_finite(load_policy(tmp_path).weights)


def test_a_second_run_in_a_busy_folder_is_refused(tmp_path):
    with claimed(tmp_path, "train"), pytest.raises(ValueError, match="another run is writing"):
        train(Cue(), None, TINY, out=tmp_path)


def test_more_lanes_and_an_accelerator_keep_the_number_of_updates(monkeypatch):
    usual = PPOConfig().iterations
    assert settings.config_for_device({"lanes": 8192}).iterations == usual
    assert settings.config_for_device({"lanes": 32}).steps == PPOConfig().steps
    with pytest.warns(UserWarning, match="only 16 updates"):
        settings.config_for_device({"lanes": 65536, "steps": 4_000_000})
    monkeypatch.setattr(settings, "on_cpu", lambda: False)
    config = settings.config_for_device({})
    assert (config.lanes, config.iterations) == (4096 * jax.device_count(), usual)


def test_evaluate_samples_a_bank_whatever_its_order_and_sums_a_wrappers_reward():
    easy, hard = (
        World.from_text("GGG\nG@G\nGGG".replace("G", ".", 7)),
        World.from_text("@#.\n##.\n..G"),
    )
    scores = []
    for worlds in [easy] * 50 + [hard] * 50, [hard] * 50 + [easy] * 50:
        env, params = topojax.make(topojax.Bank(worlds), max_steps=600)
        scores.append(evaluate(untrained(env, params), env, params, KEY, episodes=50))
    assert all(0.3 < score["success"] < 0.7 for score in scores)
    env, params = topojax.make(hard, max_steps=3)
    found = evaluate(untrained(env, params), CountBonus(env, 1), params, KEY, episodes=4)
    assert found == pytest.approx(
        {"return": sum(n**-0.5 for n in (2, 3, 4)), "length": 3, "success": 0}
    )


def test_a_policy_is_warned_of_what_it_never_saw():
    env, params = topojax.make(World.from_text("@.!\nO..\n..G"))
    with pytest.warns(UserWarning, match="never saw in training: hole, hazard"):
        evaluate(untrained(*topojax.make(ROOM)), env, params, KEY, episodes=2)


@pytest.mark.parametrize(
    ("options", "difference"),
    [
        (
            {"actions": "fourway", "obs_mode": "local"},
            "one of 3 actions, and the environment takes one of 4",
        ),
        ({"view_radius": 2}, r"uint8\[7, 7\], and the environment gives uint8\[5, 5\]"),
        ({"obs_mode": "vector"}, r"gives float32\[18\]"),
    ],
)
def test_a_policy_that_does_not_fit_is_told_the_difference(options, difference):
    with pytest.raises(ValueError, match=difference):
        evaluate(untrained(*topojax.make(ROOM)), *topojax.make(ROOM, **options), KEY)


def test_arguments_in_the_wrong_place_are_named(tmp_path):
    env, params = topojax.make(ROOM)
    for call, cause in (
        (lambda: PPO(params), "env must be an Environment"),
        (lambda: PPO(env, params), "config must be a PPOConfig"),
        (lambda: PPO(env, module=Own), "an instance of"),
        (lambda: train(env, params, out=tmp_path, log="tensorbord"), "did you mean 'tensorboard'"),
        (lambda: train(env, params, TINY, out=tmp_path, bonus="rnd"), "such as RNDBonus"),
        (lambda: train(env, params, TINY, out=tmp_path, heldout=ROOM), "heldout must be"),
        (lambda: train(env, params, TINY, out=tmp_path, curriculum=Replay()), "use a sampler"),
        (lambda: train(env, params, TINY, out=tmp_path, network=nn.Dense(3)), r"\(scores, value\)"),
    ):
        with pytest.raises(ValueError, match=cause):
            call()
