import gc
import os

import hypothesis
import pytest
import torch
from toys import QUICK

import robotrl

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, database=None
)
hypothesis.settings.load_profile("seeded")
torch.set_num_threads(1)
# Two test processes share the machine, so one core each is quickest. Some tests ask for more.
os.environ.update(LOKY_MAX_CPU_COUNT="1", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")


def pytest_collection_modifyitems(items):
    """The slowest files start first, so that both processes end together."""
    items.sort(key=lambda item: not ("/studies/" in item.nodeid or "test_docs" in item.nodeid))


def pytest_collection_finish():
    gc.freeze()  # so that collections skip all that the libraries have made
    gc.set_threshold(20_000)


@pytest.fixture(scope="session", autouse=True)
def own_trust_store(tmp_path_factory):
    os.environ["XDG_DATA_HOME"] = str(tmp_path_factory.mktemp("data"))


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def short_proofs(request, monkeypatch):
    """Hundreds of toy tasks are stored along the way. The bundles' own tests prove them in full."""
    if request.path.parent.name != "bundles":
        monkeypatch.setattr("robotrl.sources.record._PROOF_STEPS", 8)


@pytest.fixture(scope="session")
def car_run(tmp_path_factory, own_trust_store):
    """A briefly trained run on CliffCar, for any algorithm. Do not change its folder."""
    folder, runs = tmp_path_factory.mktemp("runs"), {}

    def trained(algo="ppo"):
        if algo not in runs:
            runs[algo] = robotrl.train(
                "CliffCar-v0", algo, steps=2000, out=folder / algo, quiet=True, **QUICK[algo]
            )
        return runs[algo]

    return trained
