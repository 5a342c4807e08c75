"""Refuses what would not fit in memory, before it is allocated."""

from robotrl.core.limits import MAX_BUFFER_BYTES, MAX_NETWORK_BYTES, check_bytes
from robotrl.experience.stream import EnvStream

_BYTES_PER_UNIT = 12  # a hidden unit's input, its output, and a gradient


def bytes_per_step(stream: EnvStream, frames: int = 1) -> int:
    return stream.obs[0].nbytes // frames + 32


def check_buffer(steps: int, stream: EnvStream, setting: str, frames: int = 1) -> None:
    """For a store of this many steps."""
    size = steps * bytes_per_step(stream, frames)
    check_bytes(size, MAX_BUFFER_BYTES, f"Storing {steps:,} steps", f"Lower {setting}")


def check_batch(rows: int, widths: tuple[int, ...], setting: str) -> None:
    """For a pass of this many rows through layers of these widths."""
    size, what = rows * sum(widths) * _BYTES_PER_UNIT, f"A batch of {rows:,} inputs"
    check_bytes(size, MAX_NETWORK_BYTES, what, f"Lower {setting}, or make hidden smaller")
