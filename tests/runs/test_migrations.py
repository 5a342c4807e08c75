"""A run of format 1 means what it meant, whatever today's defaults are."""

import shutil

import numpy as np
import pytest
from toys import ROOT

import robotrl
from robotrl.catalog import agent_class
from robotrl.core.state import section
from robotrl.runs import migrations, storage
from robotrl.runs.config import RunConfig
from robotrl.runs.folder import RunFolder

STORED = ROOT / "tests" / "stored" / "format-1"
RUNS = sorted(path.parent for path in STORED.rglob("run.json"))
each_run = pytest.mark.parametrize("path", RUNS, ids=lambda path: str(path.relative_to(STORED)))


@each_run
def test_no_setting_is_left_to_todays_defaults(path):
    record = RunFolder.open(path).record
    assert record.settings.keys() == agent_class(record.algo).Settings.model_fields.keys()


@pytest.mark.parametrize("name", ["gaussian", "categorical", "q", "q-pairs"])
def test_a_checkpoint_is_taken_over_whole(name):
    folder = RunFolder.open(shutil.copytree(STORED / name, "run"))
    before, record = (
        section("agent", folder.read_checkpoint()[0]),
        (folder.path / "run.json").read_bytes(),
    )
    assert robotrl.resume(folder.path, quiet=True).finished  # it loads, and saves again
    state, notes = storage.read_arrays(folder.path / "checkpoint.safetensors")
    after = section("agent", state)
    new_parts = {key.partition(".")[0] for key in after.keys() - before.keys()}
    assert notes["format"] == 2
    assert new_parts <= {"noise", "failure_price", "failure_critic", "critic"}
    assert all(np.array_equal(after[key], before[key]) for key in before)
    assert (folder.path / "run.json").read_bytes() == record


def test_values_for_look_ahead_are_those_of_format_1():
    given = {
        "gaussian": -3.42424,
        "categorical": 11.8567,
        "q": -0.0545965,
        "q-pairs": -0.135214,
    }  # by the last release of that format
    for name, expected in given.items():
        policy = robotrl.load(STORED / name).policy
        obs = np.ones((1, *policy.spec.observations.shape), np.float32)
        assert policy.value(obs)[0] == pytest.approx(expected, rel=1e-4)


def test_failures_that_an_env_never_reported_become_null():
    assert robotrl.load(STORED / "categorical").metrics[-1]["failures"] is None
    assert robotrl.load(STORED / "q").metrics[-1]["failures"] is not None


def test_a_studys_entries_can_be_asked_for_again_with_the_defaults_of_their_time():
    (task,) = storage.read_json(STORED / "study" / "study.json")["tasks"].values()
    for entry in task["entries"].values():
        asked = {"num_envs": 2, "hidden": 4, "gamma": 0.99}
        asked |= {"search_steps": 0, "target_kl": 0.03} if entry["algo"] == "ppo" else {}
        today = RunConfig.of("CartSwingUp-v0", entry["algo"], asked).settings
        upgraded = migrations.upgraded_entry(entry["algo"], entry["settings"])
        assert upgraded == today.model_dump(mode="json")
