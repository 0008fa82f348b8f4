"""What importing the bridge starts, where it computes, and how it fares in worker processes."""

import os
import subprocess
import sys
import textwrap

import pytest


def run(script, **environment):
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script)],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=300,  # a hang fails the test
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


@pytest.fixture(scope="module")
def printed():
    """The lines of one fresh process with two devices, which forks first and then uses both."""
    script = """
        import sys, gymnasium, topojax_gym_bridge as bridge
        print("jax" in sys.modules)
        make = lambda: gymnasium.make("TopoJAX/Maze-50-v0", size=15)
        def first_view():
            envs = gymnasium.vector.AsyncVectorEnv([make], context="fork")
            envs.reset(seed=1)
            obs = envs.step([2])[0][0]
            envs.close()
            return obs
        forked, env = first_view(), make()
        env.reset(seed=1)
        print((forked == env.step(2)[0]).all())
        try:
            first_view()
        except RuntimeError as error:
            print("context='spawn'" in str(error))

        import jax
        first, second = jax.devices()
        jax.config.update("jax_default_device", second)
        places = lambda: sorted({d.id for array in jax.live_arrays() for d in array.devices()})
        envs = [bridge.make("TopoJAX/Maze-50-v0", size=15), bridge.make("TopoJAX/Retina-v0")]
        for env in envs:
            env.reset(), env.step(env.action_space.sample())
        print(*places())
        asked = bridge.make("TopoJAX/Maze-50-v0", size=15, device=second)
        asked.reset()
        print(*places())
    """
    return run(script, JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES="2").splitlines()


def test_forked_workers_run_until_jax_has_started_and_then_fail_with_the_fix(printed):
    assert printed[:3] == ["False", "True", "True"]


@pytest.mark.slow
def test_spawned_workers_import_the_bridge_by_themselves():
    printed = run("""
        import gymnasium
        envs = gymnasium.make_vec(
            "topojax_gym_bridge:TopoJAX/Maze-50-v0", 1, size=15,
            vectorization_mode="async", vector_kwargs={"context": "spawn"},
        )
        envs.reset(seed=1)
        print(envs.step([2])[-1]["steps"][0])
        envs.close()
    """)
    assert printed.split() == ["1"]


def test_nothing_is_kept_on_jaxs_default_device(printed):
    assert printed[3:] == ["0", "0 1"]


@pytest.mark.slow
def test_the_robot_puts_nothing_on_jaxs_first_device():
    printed = run(
        """
        import jax, topojax_gym_bridge as bridge
        used, put = set(), jax.device_put
        jax.device_put = lambda tree, device=None: used.add(device) or put(tree, device)
        local = jax.local_devices()
        jax.local_devices = lambda backend=None: local[1:] if backend == "cpu" else local
        env = bridge.make("TopoJAX/RobotCube-v0", observation="state")  # the first stands for a GPU
        env.reset(), env.step(env.action_space.sample())
        used |= {device for array in jax.live_arrays() for device in array.devices()}
        print(*sorted(device.id for device in used - {None}))
        """,
        JAX_PLATFORMS="cpu",
        JAX_NUM_CPU_DEVICES="2",
    )
    assert printed.split() == ["1"]
