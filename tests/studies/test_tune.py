import tomllib
from pathlib import Path

import optuna
import pytest
from toys import write_slider

import robotrl
from robotrl import RobotrlError
from robotrl.studies.trials import Trials


def trials():
    storage = optuna.storages.JournalStorage(
        optuna.storages.journal.JournalFileBackend("search/trials.log")
    )
    return optuna.load_study(study_name="robotrl", storage=storage).trials


def test_a_search_goes_on_and_writes_a_config_that_train_reads():
    algo = "sb3-a2c"  # the manual's sample searches for ppo
    task, options = (
        write_slider(),
        {"run_steps": 300, "out": "search", "quiet": True, "num_envs": 4, "workers": 1},
    )
    robotrl.tune(task, algo, trials=2, **options)
    first = trials()
    with Path("search/trials.log").open("a") as journal:
        journal.write('{"op_code":4,"worker_id":"cut by a ki')
    edited = Path("search/best.toml").read_text() + "# my note\n"
    Path("search/best.toml").write_text(edited)
    config = robotrl.tune(task, algo, trials=5, **options)
    assert Path("search/best.toml").read_text() == edited and config.name == "best-2.toml"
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


@pytest.mark.parametrize("text", ["my notes", "my\nnotes\n", '{"op_code":0,"study_name":"mine"}\n'])
def test_a_search_leaves_the_users_own_log_alone(text):
    Path("trials.log").write_text(text)
    with pytest.raises(RobotrlError, match="that no search wrote"):
        robotrl.tune("CartSwingUp-v0", out=".")
    assert Path("trials.log").read_text() == text


def test_a_journal_opens_wherever_a_kill_cut_it():
    with Trials.open(folder := Path("search"), {"task": "é"}) as kept:
        for value in 1.0, 2.0:
            kept.end(kept.begin().number, "COMPLETE", value)
    whole, finished = (folder / "trials.log").read_bytes(), []
    for cut in [*range(0, len(whole), 41), len(whole)]:
        (folder / "trials.log").write_bytes(whole[:cut])
        with Trials.open(folder, {"task": "é"}) as kept:
            finished.append(len(kept.that_are("COMPLETE")))
            kept.end(kept.begin().number, "COMPLETE", 3.0)
        assert trials()[-1].value == 3
    assert finished == sorted(finished) and set(finished) == {0, 1, 2}
