"""Whose a setting is, and which of its values wins."""

from pathlib import Path

import pytest
from toys import SLIDER_XML, task_on

import robotrl
from robotrl import RobotrlError
from robotrl.agents.ppo import PPO
from robotrl.catalog import ALGORITHMS, TASKS, agent_class, task_class, tuned_defaults
from robotrl.runs.config import RunConfig


class Mine(PPO):
    pass


def configured(defaults, algo="ppo", **values):
    return RunConfig.of(task_on(SLIDER_XML, defaults=defaults), algo, values)


def test_a_tasks_defaults_take_effect():
    defaults = {"all": {"steps": 2000, "bins": 5, "snapshots": 2}, " PPO": {"gamma": 0.5}}
    config = configured(defaults)
    assert (config.budget.steps, config.settings.gamma, config.run.snapshots) == (2000, 0.5, 2)
    assert configured(defaults, "dqn").settings.bins == 5
    assert str(configured(defaults | {"ppo": {"seconds": 3}}).budget) == "3 s"
    assert str(configured({"all": {"seconds": 3}}, steps=7, seconds=None).budget) == "7 steps"


def test_a_users_agent_takes_its_parents_defaults_and_its_own():
    defaults = {"ppo": {"gamma": 0.5, "epochs": 2}, "mine.py:Mine": {"epochs": 3}}
    mine = configured(defaults, Mine).settings
    assert (mine.gamma, mine.epochs, configured(defaults).settings.epochs) == (0.5, 3, 2)


@pytest.mark.parametrize(
    ("defaults", "message"),
    [
        ({"all": {"gama": 0.5}}, r"Toy.defaults\['all'\]: 'gama'. Did you mean 'gamma'"),
        ({"ppo": {"bins": 5}}, r"Toy.defaults\['ppo'\]: 'bins'"),
        ({"sb3_ppo": {"gamma": 0.5}}, "Did you mean 'sb3-ppo'"),
        ({"gamma": 0.5}, '{"all": {"gamma"'),
        ([("all", {})], "a table of settings for each algorithm"),
        ({"all": {"steps": -1}}, "steps=-1"),
    ],
)
def test_defaults_that_could_not_take_effect_are_refused(defaults, message):
    with pytest.raises(RobotrlError, match=message):
        configured(defaults)


def test_each_built_in_default_is_some_algorithms_setting():
    known = {"steps", *(name for algo in ALGORITHMS for name in agent_class(algo).Settings.names())}
    for task in TASKS:
        assert tuned_defaults(task_class(task)).get("all", {}).keys() <= known, task


def test_a_setting_that_two_owners_have_needs_its_owners_name():
    class Settings(robotrl.Task.Settings):
        momentum: float = 0.1
        threads: int = 1
        offset: robotrl.Range = (-1, 1)

    task = task_on(SLIDER_XML, Settings=Settings)
    for name, owner in ("momentum", "agent"), ("threads", "run"):
        with pytest.raises(RobotrlError, match=f"Write {owner}.{name} or task.{name}"):
            RunConfig.of(task, "ppo", {name: 0})
    Path("c.toml").write_text("[agent]\nmomentum = 0.2\n[task]\nmomentum = 0.3\noffset = -2")
    run = robotrl.train(task, config="c.toml", steps=1, num_envs=2, quiet=True)
    assert (run.settings["momentum"], run.source.settings["momentum"]) == (0.2, 0.3)
    assert run.source.settings["offset"] == [-2, -2]


@pytest.mark.parametrize("none", [None, "none", "None"])
def test_none_takes_effect_or_is_refused(none):
    Path("c.toml").write_text("target_kl = 0.5")
    run = robotrl.train(
        "CliffCar-v0", config="c.toml", target_kl=none, seed=None, steps=1, num_envs=2, quiet=True
    )
    assert run.settings["target_kl"] is None
    for name in "gamma", "snapshots", "width":
        with pytest.raises(RobotrlError, match=f"{name}=None"):
            robotrl.train("CliffCar-v0", **{name: none})


def test_the_public_names_are_listed_and_each_can_be_had():
    assert {"train", "Walking", "sweep"} <= set(robotrl.__all__) <= set(dir(robotrl))
    assert all(getattr(robotrl, name) for name in robotrl.__all__)
