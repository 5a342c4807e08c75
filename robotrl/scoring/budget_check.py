"""Says whether a policy keeps to a failure budget, on starts that neither train nor score."""

import math
from dataclasses import dataclass
from typing import Literal

from robotrl.core.errors import RobotrlError
from robotrl.core.limits import MAX_EPISODES
from robotrl.policy.policy import Policy
from robotrl.scoring.validation import validate
from robotrl.sources.source import TaskSource
from robotrl.stats.intervals import one_sided_bounds

_ALLOWED_FAILURES = 10  # it plays as many episodes as make the budget this many failures
_FEWEST_EPISODES = 500


@dataclass(frozen=True)
class BudgetCheck:
    budget: float
    episodes: int
    failures: int

    @property
    def bounds(self) -> tuple[float, float]:
        """The true rate is above the first, and below the second, each with 95% confidence."""
        return one_sided_bounds(self.failures, self.episodes)

    @property
    def verdict(self) -> Literal["met", "not met", "cannot tell"]:
        low, high = self.bounds
        return "met" if high <= self.budget else "not met" if low > self.budget else "cannot tell"

    def __str__(self) -> str:
        budget, (low, high) = f"failure budget of {_percent(self.budget)}", self.bounds
        opening, bound = {
            "met": (f"The {budget} is met", f"at most {_percent(high)}"),
            "not met": (f"The {budget} is not met", f"at least {_percent(low)}"),
            "cannot tell": (
                f"Cannot tell whether the {budget} is met",
                f"at most {_percent(high)}",
            ),
        }[self.verdict]
        return (
            f"{opening}: {self.failures:,} of {self.episodes:,} validation episodes failed, so "
            f"with 95% confidence the rate is {bound}."
        )


def check_budget(
    policy: Policy, source: TaskSource, budget: float, seed: int, threads: int | None = None
) -> BudgetCheck:
    """The count is fixed beforehand: to stop once the answer looks good would claim too often."""
    episodes = min(max(math.ceil(_ALLOWED_FAILURES / budget), _FEWEST_EPISODES), MAX_EPISODES)
    (result,) = validate([policy], source, episodes, seed, threads)
    if result.failed_episodes is None:
        raise no_failures_reported(source)
    # An episode whose physics diverged has not been shown to be safe.
    return BudgetCheck(budget, episodes, len(result.failed_episodes) + result.diverged)


def no_failures_reported(source: TaskSource) -> RobotrlError:
    way = (
        "Give it a failed() method."
        if source.task_class
        else 'It must give info["is_failure"] at the last step of every episode.'
    )
    return RobotrlError(f"failure_budget needs failures, and {source.name} reports none. {way}")


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"
