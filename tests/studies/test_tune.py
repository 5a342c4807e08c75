import tomllib
from pathlib import Path

import optuna
import pytest
from toys import write_slider

import robotrl
from robotrl import RobotrlError


def trials():
    storage = optuna.storages.JournalStorage(
        optuna.storages.journal.JournalFileBackend("search/trials.log")
    )
    return optuna.load_study(study_name="robotrl", storage=storage).trials


@pytest.mark.parametrize("algo", ["ppo", "sb3-a2c"])
def test_a_search_goes_on_and_writes_a_config_that_train_reads(algo):
    task, options = (
        write_slider(),
        {"run_steps": 300, "out": "search", "quiet": True, "num_envs": 4, "workers": 1},
    )
    robotrl.tune(task, algo, trials=2, **options)
    first = trials()
    config = robotrl.tune(task, algo, trials=5, **options)
    every = trials()
    assert len(every) == 5 and every[:2] == first and len(every[0].intermediate_values) == 2
    best = max(
        (trial for trial in every if trial.state.name == "COMPLETE"), key=lambda trial: trial.value
    )
    run = robotrl.train(task, config=config, quiet=True)
    assert (run.algo, run.settings) == (algo, best.user_attrs["settings"])
    assert tomllib.loads(Path(config).read_text())["num_envs"] == 4
    with pytest.raises(RobotrlError, match="other budget"):
        robotrl.tune(task, algo, **options | {"run_steps": 400})
