import json
import sys
from pathlib import Path

import gymnasium
import numpy as np
import onnxruntime
import pytest
from toys import QUICK, ROOT, SLIDER_PY, Aim, write_slider

import robotrl
from robotrl import RobotrlError
from robotrl.catalog import ALGORITHMS
from robotrl.runs.export import sample_observations


def exported(run):
    session = onnxruntime.InferenceSession(run.export("policy.onnx"))
    return session, {
        key: json.loads(value) for key, value in session.get_modelmeta().custom_metadata_map.items()
    }


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_an_export_matches_its_policy(car_run, algo):
    run = car_run(algo)
    session, about = exported(run)
    ordinary = sample_observations(run.policy, 100)
    for obs in ordinary, ordinary[:1], 1e4 * ordinary:
        assert np.abs(session.run(["action"], {"obs": obs})[0] - run.policy(obs)).max() <= 1e-5

    env = gymnasium.make_vec("robotrl/CliffCar-v0", 100)
    env.reset(seed=0)
    action, ctrl = session.run(None, {"obs": ordinary})
    env.step(action)
    assert np.allclose(ctrl, env.simulator.physics.ctrl, atol=1e-6)
    assert (
        about["action_names"] == ["throttle", "steering"]
        and about["actuator_names"][-1] == "steer_right"
    )
    assert about["observation_parts"][0] == ["velocity", 2] and about[
        "control_period"
    ] == pytest.approx(0.1)
    assert [path.name for path in Path().iterdir()] == ["policy.onnx"]
    assert str(ROOT).encode() not in Path("policy.onnx").read_bytes()


@pytest.mark.parametrize(
    ("task", "algo", "more"),
    [
        ("CliffCarPixels-v0", "dqn", {}),
        ("CartPole-v1", "ppo", {}),
        (Aim, "dqn", {"q_input": "state-action"}),
        (Aim, "ppo", {}),
    ],
)
def test_other_kinds_of_observation_and_action(task, algo, more):
    run = robotrl.train(task, algo, steps=300, quiet=True, **QUICK[algo], **more)
    obs = sample_observations(run.policy, 7)
    assert np.allclose(
        exported(run)[0].run(["action"], {"obs": obs})[0], run.policy.act(obs), atol=1e-5
    )


def test_controls_that_a_task_computes_itself_are_not_claimed():
    own = SLIDER_PY + "\n    def act(self, action):\n        self.sim.ctrl[:] = action**3\n"
    session, about = exported(
        robotrl.train(write_slider(code=own), steps=1, num_envs=2, quiet=True)
    )
    assert [output.name for output in session.get_outputs()] == ["action"] and about[
        "controls"
    ] is None


def test_a_missing_extra_names_its_install_command(car_run, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    with pytest.raises(RobotrlError, match=r'pip install "\.\[onnx\]"'):
        car_run().export("policy.onnx")
