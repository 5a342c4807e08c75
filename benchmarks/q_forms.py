"""What each form of the Q-function costs as the grid grows. Hopper has three actuators."""

from common import show, trained

FORMS = {
    "state → a head for each dimension": {"grid": "per-dimension"},
    "state → each joint action": {"grid": "joint"},
    "(state, action) → one value": {"q_input": "state-action"},
}


def milliseconds(bins, form):
    """For 1,000 steps and their 8 updates. The physics is the same in every cell."""
    run = trained(
        "Hopper-v5",
        "dqn",
        steps=3072,
        bins=bins,
        learning_starts=1,
        steps_per_update=128,
        batch_size=256,
        hidden=(128, 128),
        num_envs=64,
        **form,
    )
    first, last = run.metrics[0], run.metrics[-1]
    return 1e6 * (last["seconds"] - first["seconds"]) / (last["steps"] - first["steps"])


rows = [
    {"bins": bins, "joint actions": bins**3}
    | {name: f"{milliseconds(bins, form):,.0f}" for name, form in FORMS.items()}
    for bins in (2, 3, 5, 9)
]
show("Milliseconds for 1,000 steps of training", rows)
