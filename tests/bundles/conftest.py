import contextlib
import io
import runpy
import shutil
import sys
import tempfile
import textwrap
import zipfile
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from toys import SLIDER_XML

from robotrl.bundles.loading import is_users
from robotrl.sources.probe import probe
from robotrl.sources.record import TaskRecord
from robotrl.sources.source import TaskSource

STEPS = 200  # more than the proof takes


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            text = textwrap.dedent(content).replace("PROJECT", str(Path.cwd()))
            Path(name).write_text(text, "utf-8")
        elif isinstance(content, bytes):
            Path(name).write_bytes(content)
        else:
            np.save(name, content)


@contextlib.contextmanager
def as_another_program(folder):
    modules, path, registry = set(sys.modules), sys.path[:], dict(gymnasium.registry)
    arguments, sys.argv = sys.argv, ["script.py"]
    sys.path.insert(0, str(folder))
    try:
        with contextlib.chdir(folder):
            yield
    finally:
        sys.path[:], sys.argv = path, arguments
        for name in gymnasium.registry.keys() - registry.keys():
            del gymnasium.registry[name]
        for name in sys.modules.keys() - modules:
            if is_users(sys.modules[name]):
                del sys.modules[name]


@pytest.fixture(scope="session")
def stored():
    """Runs a script that calls `keep(task)`, deletes all its files, and revives that task."""

    def run(script, files={}, storable=True):  # noqa: B006
        kept = SimpleNamespace()

        def keep(task, **settings):
            source = TaskSource.of(task, settings)
            kept.record, kept.bundle = TaskRecord.of(source)
            kept.live = probe(source, STEPS)

        home = Path(tempfile.mkdtemp(dir=".")).absolute()
        (project := home / "my project").mkdir()
        with as_another_program(project):
            write({"slider.xml": SLIDER_XML, "script.py": script} | files)
            runpy.run_path(str(project / "script.py"), {"keep": keep}, "__main__")
        shutil.rmtree(home)
        archive = zipfile.ZipFile(io.BytesIO(kept.bundle))
        kept.names = archive.namelist()
        kept.text = b"".join(map(archive.read, kept.names)).decode("latin-1")
        kept.text += kept.record.model_dump_json()
        assert "SECRET-" not in kept.text and home.name not in kept.text
        if storable:
            assert kept.record.problem is None
            kept.source = kept.record.revive(kept.bundle, trust=True)
            assert probe(kept.source, STEPS) == kept.live
        return kept

    return run
