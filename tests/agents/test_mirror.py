"""What an env can offer beyond its observation: a left-right symmetry, and a critic's view."""

import gymnasium
import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium import spaces
from toys import QUICK, agent_on, same_weights

import robotrl
from robotrl import RobotrlError
from robotrl.experience.capabilities import Mirror, Reflection
from robotrl.experience.stream import EnvStream

MIRROR = Mirror(
    obs=Reflection(np.array([1, 0, 2]), np.array([1.0, 1, -1])),
    action=Reflection(np.array([1, 0]), np.array([-1.0, -1])),
    critic_obs=Reflection(np.array([0, 1]), np.array([-1.0, 1])),
)


class Lopsided(gymnasium.Env):
    """One step from starts that are far from symmetric. Only a critic can see what it will pay."""

    observation_space = spaces.Box(-np.inf, np.inf, (3,))
    action_space = spaces.Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.obs = self.np_random.normal([3, 0, 1], [1, 5, 1]).astype("f4")
        self.secret = self.np_random.uniform([1, 100], [2, 200])
        return self.obs, {"critic_obs": self.secret}

    def step(self, action):
        return self.obs, self.secret[1] - abs(action[0]), True, False, {"critic_obs": self.secret}


def lopsided():
    env = gymnasium.vector.SyncVectorEnv([Lopsided] * 8, autoreset_mode="SameStep")
    env.mirror = MIRROR
    return env


def train(algo, steps=600, **settings):
    return robotrl.train(lopsided, algo, steps=steps, quiet=True, **QUICK[algo] | settings)


def is_symmetric(act):
    obs = np.random.default_rng(0).normal(0, 4, (50, 3)).astype("f4")
    return np.allclose(act(MIRROR.obs(obs).astype("f4")), MIRROR.action(act(obs)), atol=1e-6)


@pytest.mark.parametrize("algo", ["ppo", "reinforce"])
def test_a_policy_is_symmetric_whatever_it_has_seen(algo):
    policy, plain = robotrl.load(train(algo).path).policy, train(algo, mirror=False)
    assert is_symmetric(policy) and not is_symmetric(plain.policy)
    obs = np.float32([[1, 2, 3]])
    std, image = (policy.outputs(np.float32(it))["std"] for it in (obs, MIRROR.obs(obs)))
    assert np.allclose(image, std[:, ::-1], atol=1e-7) and std[0, 0] != std[0, 1]
    assert is_symmetric(train(algo, start_from=plain).snapshot(0).policy)


def test_the_export_is_symmetric_too():
    session = onnxruntime.InferenceSession(train("ppo").export("policy.onnx"))
    assert is_symmetric(lambda obs: session.run(["action"], {"obs": obs})[0])


def test_the_normaliser_counts_each_batch_with_its_image():
    (stream := EnvStream(lopsided())).reset(seed=0)
    policy = agent_on("ppo", stream).policy
    for batch in np.split(stream.obs, [5, 20]):
        policy.note(batch)
    both = torch.tensor(np.concatenate([stream.obs, MIRROR.obs(stream.obs)]))
    assert torch.allclose(policy.normalizer.mean, both.mean(0))
    assert torch.allclose(policy.normalizer.variance, both.var(0, correction=0))


@pytest.mark.parametrize("algo", ["ppo", "reinforce"])
def test_a_critic_learns_from_its_own_view_and_from_the_mirror_image(algo):
    more = {"rollout_steps": 8, "batch_size": 64} if algo == "ppo" else {}
    policy = train(algo, steps=3000, **more).policy
    secrets = np.float32([[1.5, 120], [1.5, 180], [-1.5, 120], [-1.5, 180]])
    assert policy.value(np.zeros((4, 3)), secrets) == pytest.approx(secrets[:, 1], abs=3)
    with pytest.raises(RobotrlError, match="critic observation"):
        policy.value(np.zeros((4, 3)))


def test_a_critic_can_be_kept_to_what_the_policy_sees():
    blind = train("ppo", privileged_critic=False)
    assert blind.policy.value(np.zeros((1, 3))).shape == (1,)
    assert not same_weights(blind, train("ppo"))
