"""What the machine offers, and the sizes past which robotrl refuses before it allocates."""

MAX_ENVS = 16_384
MAX_EPISODES = 100_000
MAX_EPISODE_STEPS = 100_000
MAX_FRAME_SIDE = 4096
MAX_PANELS = 16
MAX_GRID_ACTIONS = 4096
MAX_LAYER_WIDTH = 4096
MAX_BUFFER_BYTES = 8 * 2**30  # for a replay memory, or one round of on-policy steps
MAX_THREADS = 1024
MAX_JOBS = 10_000


def usable_cores() -> int:
    """The cores that this process may use, after CPU affinity and container quotas."""
    import joblib

    return joblib.cpu_count()
