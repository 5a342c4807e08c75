"""Runs jobs on Ray. Nodes share no disk, so a run's files travel: at each checkpoint, and last."""

import os
import shutil
import socket
import sys
import tempfile
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from robotrl.core.errors import RobotrlError, import_extra
from robotrl.core.files import LOCK, locked, without_folders, write_atomically
from robotrl.core.limits import usable_cores
from robotrl.runs.folder import CHECKPOINT, RECORD
from robotrl.studies.job import Job, JobResult

if TYPE_CHECKING:
    from ray.util.queue import Queue

_RETRIES = 3  # for a job whose worker or node dies, or is killed for its memory
_PREFIX, _IN_USE = "robotrl-", "robotrl-scratch"

Files = dict[str, bytes]


def run_on_ray(
    jobs: Sequence[tuple[Job, Path]], workers: int | None, address: str | None
) -> Generator[tuple[Job, JobResult]]:
    """Keeps each job's run in its folder, and yields the job as it ends."""
    threads = jobs[0][0].rules.threads
    cores = threads * workers if workers else max(usable_cores(), threads)
    with _connected(address, cores) as (ray, scratch):
        from ray.util.queue import Queue

        # Ray's own retries would start from the first checkpoint, and never end for lack of memory.
        execute = ray.remote(num_cpus=threads, max_retries=0)(_execute)
        checkpoints = Queue(actor_options={"num_cpus": 0, "max_restarts": -1})
        waiting, running = list(reversed(range(len(jobs)))), dict[object, int]()
        losses = Counter[int]()
        try:
            while waiting or running:
                while waiting and len(running) < (workers or len(jobs)):
                    job, folder = jobs[index := waiting.pop()]
                    running[execute.remote(job, _read(folder), index, checkpoints, scratch)] = index
                ended, _ = ray.wait(list(running), timeout=1)
                with suppress(ray.exceptions.RayActorError):  # its node died, and it starts again
                    for index, files in checkpoints.get_nowait_batch(checkpoints.size()):
                        if index in running.values():
                            _write(jobs[index][1], files)
                for reference in ended:
                    job, folder = jobs[index := running.pop(reference)]
                    try:
                        result, files = ray.get(reference)
                    except ray.exceptions.RayError as error:
                        losses[index] += 1
                        if losses[index] <= _RETRIES:
                            waiting.append(index)
                            continue
                        cause = without_folders(" ".join(str(error).split()))
                        result, files = JobResult(error=f"Ray lost the job: {cause}"), {}
                    _write(folder, files)
                    yield job, result
        finally:
            for reference in running:
                ray.cancel(reference, force=True)
            ray.kill(checkpoints.actor)


def _execute(
    job: Job, files: Files, index: int, checkpoints: "Queue", scratch: Path | None
) -> tuple[JobResult, Files]:
    """A job's life on a worker. `scratch` is given only where that is on the study's machine."""
    import ray

    tempfile.tempdir = str(scratch) if scratch else tempfile.tempdir
    with _scratch_folder() as home:
        _write(folder := home / "run", files)
        sent = None

        def send_new_checkpoint(_: object) -> None:
            nonlocal sent
            if sent != (saved := (folder / CHECKPOINT).stat().st_mtime_ns):
                with suppress(ray.exceptions.RayActorError):
                    checkpoints.put((index, _read(folder)))
                sent = saved

        return job.execute(folder, send_new_checkpoint), _read(folder)


def _read(folder: Path) -> Files:
    paths = [path for path in folder.rglob("*") if path.is_file() and path.name != LOCK]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def _write(folder: Path, files: Files) -> None:
    """In an order that a kill may cut: a checkpoint names snapshots, and the record makes a run."""
    for name in sorted(files, key=lambda name: (name == RECORD, name == CHECKPOINT)):
        write_atomically(folder / name, files[name])


@contextmanager
def _scratch_folder(parent: str | None = None) -> Iterator[Path]:
    """A temporary folder. Those that killed processes have left are cleared away first."""
    for mark in Path(parent or tempfile.gettempdir()).glob(f"{_PREFIX}*/{_IN_USE}"):
        with suppress(RobotrlError, OSError), locked(mark.parent):
            shutil.rmtree(mark.parent)
    with (
        tempfile.TemporaryDirectory(prefix=_PREFIX, dir=parent, ignore_cleanup_errors=True) as name,
        locked(folder := Path(name)),
    ):
        (folder / _IN_USE).touch()
        yield folder


@contextmanager
def _connected(address: str | None, cores: int) -> Iterator[tuple[ModuleType, Path | None]]:
    """Without an address or a connection, this starts Ray on loopback, and gives its folder too."""
    address = address or os.environ.get("RAY_ADDRESS")
    if not address or _reachable_host(address) in ("localhost", "127.0.0.1"):
        # Ray reads this at its import. Without it, Ray swaps loopback for the outward address.
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    ray, scratch, options = import_extra("ray", "ray"), None, dict[str, object]()
    with ExitStack() as stack:
        if not ray.is_initialized():
            if not address:
                # Ray's sockets are in there, and macOS's own folder is too long a name for them.
                parent = os.environ.get("RAY_TMPDIR", "/tmp" if sys.platform == "darwin" else None)
                scratch = stack.enter_context(_scratch_folder(parent))
                options = {"num_cpus": cores, "include_dashboard": False}
                options |= {"_node_ip_address": "127.0.0.1", "_temp_dir": str(scratch)}
            try:
                ray.init(address or "local", logging_level="error", **options)
            except (ConnectionError, ValueError) as error:
                raise RobotrlError(f"Cannot join Ray at {address!r}: {error}") from None
            stack.callback(ray.shutdown)
        yield ray, scratch


def _reachable_host(address: str) -> str | None:
    """Ray would try a wrong address for many minutes."""
    try:
        parts = urlsplit(address if "//" in address else f"//{address}")
        if parts.port:
            socket.create_connection((parts.hostname, parts.port), timeout=10).close()
    except (OSError, ValueError) as error:
        raise RobotrlError(f"Cannot join Ray at {address!r}: {error}") from None
    return parts.hostname
