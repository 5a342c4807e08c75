"""What the machine offers, and the sizes past which robotrl refuses before it allocates."""

from robotrl.core.errors import RobotrlError

MAX_ENVS = 16_384
MAX_EPISODES = 100_000
MAX_EPISODE_STEPS = 100_000
MAX_FRAME_SIDE = 4096
MAX_PANELS = 16
MAX_GRID_ACTIONS = 4096
MAX_LAYER_WIDTH = 4096
MAX_BUFFER_BYTES = 8 * 2**30  # for a replay memory, or one round of on-policy steps
MAX_NETWORK_BYTES = 4 * 2**30  # to train one network, or to pass one batch through it
MAX_THREADS = 1024
MAX_JOBS = 10_000


def check_bytes(size: int, limit: int, what: str, fix: str) -> None:
    if size > limit:
        raise RobotrlError(
            f"{what} takes {size / 2**30:,.1f} GiB, and the limit is {limit // 2**30} GiB. {fix}."
        )


def usable_cores() -> int:
    """The cores that this process may use, after CPU affinity and container quotas."""
    import joblib

    return joblib.cpu_count()
