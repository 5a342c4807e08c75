import random
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.wrappers import vector as vector_wrappers
from toys import Counting

import robotrl
from robotrl import RobotrlError
from robotrl.experience.stream import EnvStream
from robotrl.sources.foreign import step_seconds
from robotrl.sources.source import TaskSource

LARGE_SEED = 2**61 + 12345


class Toy(gymnasium.Env):
    """Observes and pays a draw, for six steps."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 20}
    observation_space = spaces.Box(-np.inf, np.inf, (1,), np.float64)
    action_space = spaces.Box(-1, 1, (1,))

    def draw(self):
        return self.np_random.random()

    def info(self):
        return {}

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return self.start()

    def start(self):
        self.count = 0
        return np.array([self.draw()]), {}

    def step(self, action):
        self.count += 1
        return np.array([self.draw()]), self.draw(), False, self.count == 6, self.info()


def toy(**members):
    return type("Toy", (Toy,), members)


def played(make, envs=3, steps=12, once=False):
    stream = EnvStream(TaskSource.of(make).vector_env(envs))
    stream.reset(LARGE_SEED, once)
    return stream, [stream.step(np.zeros(stream.env.action_space.shape)) for _ in range(steps)]


def episodes(make, **options):
    return [episode for _, episode in played(make, **options)[0].finished]


def quickly_trained(make, algo="ppo", **settings):
    return robotrl.train(make, algo, steps=32, num_envs=2, threads=1, quiet=True, **settings)


def reset_with(seeding):
    def reset(self, seed=None, options=None):
        if seed is not None:
            seeding(self, seed)
        return self.start()

    return reset


def own_state(self, seed=None):
    self.rng = np.random.RandomState(seed)


CHANCE = {
    "RandomState": toy(reset=reset_with(own_state), draw=lambda self: self.rng.rand()),
    "np.random": toy(draw=lambda self: np.random.randn()),
    "np.random.seed": toy(
        reset=reset_with(lambda _, seed: np.random.seed(seed)), draw=lambda _: np.random.rand()
    ),
    "random": toy(draw=lambda self: random.gauss(0, 1)),
    "random, late": toy(draw=lambda self: random.random() if self.count > 3 else 0.0),
    "seed()": toy(seed=own_state, reset=Toy.start, draw=lambda self: self.rng.rand()),
    "forgets super": toy(reset=lambda self, seed=None, options=None: self.start()),
}


@pytest.mark.parametrize("kind", CHANCE)
def test_an_episode_is_the_same_in_any_batch_and_on_film(kind):
    np.random.seed(5), random.seed(5)
    few, many = (episodes(CHANCE[kind], envs=n, steps=6, once=True) for n in (2, 5))
    assert few == many[:2] and len({episode.total_reward for episode in many}) == 5
    filmed = TaskSource.of(CHANCE[kind]).foreign_env(render=True)
    filmed.reset(seed=LARGE_SEED + 4)
    assert sum(filmed.step(np.zeros(1))[1] for _ in range(6)) == many[4].total_reward
    assert np.random.rand() == np.random.RandomState(5).rand()
    assert random.random() == random.Random(5).random()


def test_an_env_that_takes_a_large_seed_gets_it_whole():
    own = Toy().reset(seed=LARGE_SEED)[0]
    assert played(Toy, steps=1)[1][0].obs[0] == own


def test_what_an_env_draws_when_it_is_made_is_the_same_in_each_copy():
    make = toy(__init__=lambda self: setattr(self, "wall", np.random.rand()), draw=lambda s: s.wall)
    assert len({each.total_reward for each in episodes(make) + episodes(make)}) == 1


@pytest.mark.parametrize("vectorised", [False, True])
def test_an_env_that_refills_one_array_keeps_its_last_observation(vectorised):
    class Refilling(Counting):
        def __init__(self):
            self.shown = np.zeros(2)

        def reset(self, **keywords):
            self.shown[:], info = super().reset(**keywords)
            return self.shown, info

        def step(self, action):
            self.shown[:], *rest = super().step(action)
            return self.shown, *rest

    def batch():
        return gymnasium.vector.SyncVectorEnv([Refilling] * 3, autoreset_mode="SameStep")

    _, steps = played(batch if vectorised else Refilling)
    assert any(step.done.any() for step in steps)
    assert all((step.next_obs == np.add(step.obs, [0, 1])).all() for step in steps)


def test_odd_info_is_passed_over_and_the_numbers_get_through():
    def info(self):
        return {
            "contacts": np.zeros(self.count),
            "note": [None, "text", 3, {"a": [1, 2]}][self.count % 4],
            7: "a key that is no name",
            "reward_whole": 1 if self.count == 1 else 0.5,
            "reward_rare": [2.0] if self.count == 3 else None,
            "reward_parts": {"alive": np.float32(1), "why": "text"},
            "reward_broken": np.nan,
            "measure_early": self.count if self.count < 3 else "unknown",
        }

    for episode in episodes(toy(info=info)):
        assert episode.reward_terms == {"whole": 3.5, "rare": 2, "parts_alive": 6}
        assert episode.measures == {"early": 2}


def test_the_critics_observation_is_the_episodes_own_at_its_end():
    make = toy(
        start=lambda self: (Toy.start(self)[0], self.info()),
        info=lambda self: {"critic_obs": [self.count, 1]},
    )
    _, steps = played(make)
    assert [step.next_critic_obs[0, 0] for step in steps] == [1, 2, 3, 4, 5, 6] * 2
    assert [step.critic_obs[0, 0] for step in steps] == [0, 1, 2, 3, 4, 5] * 2


@pytest.mark.parametrize(
    ("by_step", "outcome", "reports"),
    [
        ({}, "timeout", (False, False)),
        ({6: {"is_success": None}}, "timeout", (False, False)),
        ({2: {"is_success": np.float32(1)}}, "success", (True, False)),
        ({2: {"is_success": True}, 4: {"is_success": False}}, "timeout", (True, False)),
        ({1: {"is_failure": False}}, "timeout", (False, True)),
        ({3: {"is_failure": np.array([True])}, 6: {"is_success": 1}}, "failure", (True, True)),
    ],
)
def test_the_last_flag_that_an_episode_gave_counts(by_step, outcome, reports):
    stream, _ = played(toy(info=lambda self: by_step.get(self.count, {})))
    assert {episode.outcome for _, episode in stream.finished} == {outcome}
    assert (stream.reports_success, stream.reports_failure) == reports


def test_a_flag_does_not_pass_to_the_next_episode():
    make = toy(info=lambda self: {"is_failure": True} if self.draw() < 0.1 else {})
    outcomes = [episode.outcome for episode in episodes(make, envs=1, steps=120)]
    assert "timeout" in outcomes[outcomes.index("failure") :]


def far_from_zero():
    return toy(draw=lambda self: 100 + self.np_random.random())()


def as_in_cleanrl():
    env = wrappers.NormalizeObservation(wrappers.ClipAction(far_from_zero()))
    env = wrappers.TransformObservation(env, lambda obs: np.clip(obs, -10, 10), None)
    env = wrappers.NormalizeReward(wrappers.RecordEpisodeStatistics(env))
    return wrappers.TransformReward(env, lambda reward: np.clip(reward, -10, 10))


def normalised_batch():
    env = gymnasium.vector.SyncVectorEnv([far_from_zero] * 3)
    env = vector_wrappers.NormalizeReward(vector_wrappers.NormalizeObservation(env))
    return vector_wrappers.ClipAction(env)


@pytest.mark.parametrize("make", [as_in_cleanrl, normalised_batch])
def test_running_normalisers_and_their_clips_come_off(make):
    (stream, steps), (_, plain) = played(make, steps=5), played(far_from_zero, steps=5)
    assert stream.env.single_action_space == Toy.action_space
    for step, expected in zip(steps, plain, strict=True):
        assert np.array_equal(step.next_obs, expected.next_obs)
        assert np.array_equal(step.reward, expected.reward)


def test_a_frozen_normaliser_stays():
    def make():
        env = wrappers.NormalizeObservation(far_from_zero())
        env.obs_rms.mean[:], env.update_running_mean = 100, False
        return env

    assert 0 < played(make)[1][0].obs.max() < 1


def test_any_other_function_of_normalised_observations_is_refused_by_name():
    def make():
        return wrappers.TransformObservation(wrappers.NormalizeObservation(Toy()), np.tanh, None)

    with pytest.raises(RobotrlError, match="Remove NormalizeObservation"):
        quickly_trained(make)


def test_a_curriculum_hears_of_progress_in_training_only():
    heard = []
    run = quickly_trained(toy(set_progress=lambda self, share: heard.append(share)))
    count = len(heard)
    run.evaluate(2)
    assert len(heard) == count > 0


def test_a_stack_of_colour_frames_gets_convolutions():
    def make():
        space = spaces.Box(0, 255, (16, 20, 3), np.uint8)
        env = wrappers.TransformObservation(Toy(), lambda _: np.ones(space.shape, "u1"), space)
        return wrappers.FrameStackObservation(env, 4)

    policy = quickly_trained(make).policy
    assert policy.spec.observations.shape == (12, 16, 20)
    assert policy(make().reset()[0]).shape == (1,)


@pytest.mark.parametrize(
    "make",
    [
        toy(__init__=lambda self, **keywords: vars(self).update(keywords)),
        lambda **keywords: Toy(**keywords),
        lambda: wrappers.TimeLimit(Toy(), 3),
        lambda: gymnasium.vector.SyncVectorEnv([Toy] * 2),
    ],
)
def test_an_env_is_made_to_draw_however_it_takes_its_render_mode(make):
    assert TaskSource.of(make).foreign_env(render=True).render_mode == "rgb_array"


@pytest.mark.parametrize(
    ("make", "seconds"),
    [
        (Toy, 0.05),
        (toy(dt=0.01), 0.01),
        (lambda: wrappers.MaxAndSkipObservation(toy(dt=0.01)(), 3), 0.03),
        (Counting, 1 / 30),
    ],
)
def test_a_steps_duration(make, seconds):
    assert step_seconds(TaskSource.of(make).vector_env(2)) == pytest.approx(seconds)


@pytest.mark.parametrize(
    ("task", "seconds"),
    [
        ("dm_control/cartpole-swingup-v0", 0.01),
        ("LunarLanderContinuous-v3", 0.02),
        ("BipedalWalker-v3", 0.02),
    ],
)
def test_other_suites_train_score_film_and_resume(task, seconds):
    quickly_trained(task, out="run", rollout_steps=16, task_settings={"max_episode_steps": 10})
    run = robotrl.load("run")
    assert run.evaluate(2).each == run.evaluate(3).each[:2]
    assert step_seconds(run.source.foreign_env()) == seconds
    run.record("clip.mp4", size=(160, 120))
    assert Path("clip.mp4").stat().st_size > 1000
    trained = run.metrics[-1]["steps"]
    assert robotrl.resume("run", steps=trained + 1, quiet=True).metrics[-1]["steps"] > trained


@pytest.mark.parametrize("name", ["arm.XML", "arm.mjcf", "arm.mjb", "my arm.URDF"])
def test_a_model_is_not_taken_for_an_unknown_task(name):
    with pytest.raises(RobotrlError, match="is a model and not yet a task"):
        TaskSource.of(name)
