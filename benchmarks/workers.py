"""What a second core gives a foreign env whose steps are dear."""

from common import show, trained

TASKS = {"gymnasium:Ant-v5": 30_000, "gymnasium:Hopper-v5": 60_000, "Pendulum-v1": 150_000}


def rate(task, steps, threads):
    """The best of two, without the first round."""
    runs = [trained(task, steps=steps, threads=threads).metrics for _ in range(2)]
    return max(
        (last["steps"] - first["steps"]) / (last["seconds"] - first["seconds"])
        for first, *_, last in runs
    )


if __name__ == "__main__":
    rows = []
    for task, steps in TASKS.items():
        one, two = (rate(task, steps, threads) for threads in (1, 2))
        rows.append(
            {"task": task, "1": f"{one:,.0f}", "2": f"{two:,.0f}", "ratio": f"{two / one:.2f}"}
        )
    show("Steps a second of ppo, by the number of cores", rows)
