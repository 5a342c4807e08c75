"""Runs jobs on Ray."""

import os
import socket
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import urlsplit

from robotrl.core.errors import RobotrlError, import_extra
from robotrl.core.limits import usable_cores
from robotrl.studies.job import Job, JobResult

_RETRIES = 3  # for a job whose worker or node dies


def run_on_ray(
    jobs: Sequence[Job], workers: int | None, address: str | None
) -> Iterator[tuple[Job, JobResult]]:
    """Yields each job as it ends. Without an address or a connection, it starts Ray on loopback."""
    threads, address = jobs[0].rules.threads, address or os.environ.get("RAY_ADDRESS")
    if not address or _reachable_host(address) in ("localhost", "127.0.0.1"):
        # Ray reads this at its import. Without it, Ray swaps loopback for the outward address.
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    ray = import_extra("ray", "ray")
    if ours := not ray.is_initialized():
        _connect(ray, address, cores=threads * workers if workers else max(usable_cores(), threads))
    execute = ray.remote(num_cpus=threads, max_retries=_RETRIES)(Job.execute)
    waiting, running = list(reversed(jobs)), dict[object, Job]()
    try:
        while waiting or running:
            while waiting and len(running) < (workers or len(jobs)):
                job = waiting.pop()
                running[execute.remote(job)] = job
            (done,), _ = ray.wait(list(running))
            try:
                outcome = ray.get(done)
            except ray.exceptions.RayError as error:
                outcome = JobResult(error=f"Ray lost the job: {' '.join(str(error).split())}")
            yield running.pop(done), outcome
    finally:
        for reference in running:
            ray.cancel(reference, force=True)
        if ours:
            ray.shutdown()


def _reachable_host(address: str) -> str | None:
    """Ray would try a wrong address for many minutes."""
    try:
        parts = urlsplit(address if "//" in address else f"//{address}")
        if parts.port:
            socket.create_connection((parts.hostname, parts.port), timeout=10).close()
    except (OSError, ValueError) as error:
        raise RobotrlError(f"Cannot join Ray at {address!r}: {error}") from None
    return parts.hostname


def _connect(ray: Any, address: str | None, cores: int) -> None:
    local = {"num_cpus": cores, "include_dashboard": False, "_node_ip_address": "127.0.0.1"}
    try:
        ray.init(address or "local", logging_level="error", **{} if address else local)
    except (ConnectionError, ValueError) as error:
        raise RobotrlError(f"Cannot join Ray at {address!r}: {error}") from None
