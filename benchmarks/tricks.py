"""What each trick buys: from the textbook algorithm to the default, adding one at a time."""

from common import SEEDS, final_results, show

from robotrl.runs.config import RunConfig

TASK = "CliffCar-v0"
LADDERS = {
    ("reinforce", 300_000): [
        ("normalize_observations",),
        ("baseline", "scale_rewards"),
        ("target_kl", "decay", "max_grad_norm", "momentum"),
        ("optimizer",),
        ("final_std_scale", "entropy_bonus", "bound_penalty", "mirror"),
    ],
    ("dqn", 100_000): [
        ("normalize_observations", "scale_rewards"),
        ("n_steps",),
        ("double",),
        ("duelling",),
        ("layer_norm",),
        ("target_interval", "decay", "max_grad_norm", "grid"),
        ("optimizer",),
    ],
}


def ladder(algo, steps, tricks):
    default = RunConfig.of(TASK, algo, {}).settings
    rungs = [{"classic": True, "steps": steps}]
    for names in tricks:
        rungs.append(rungs[-1] | {name: getattr(default, name) for name in names})
    rows = final_results([(TASK, algo, rung) for rung in rungs], SEEDS[:3])
    labels = ["classic", *("+ " + ", ".join(names) for names in tricks)]
    return [{"settings": label} | row for label, row in zip(labels, rows, strict=True)]


if __name__ == "__main__":
    classic = [
        ("CartPole-v1", algo, {"classic": True, "steps": 300_000}) for algo in ("reinforce", "dqn")
    ]
    show("The textbook on CartPole-v1, where 475 is solved", final_results(classic, SEEDS[:3]))
    for (algo, steps), tricks in LADDERS.items():
        show(f"{algo} on {TASK}", ladder(algo, steps, tricks))
