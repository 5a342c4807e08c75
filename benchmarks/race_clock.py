"""The clock of a race. It counts processor time, and stands still while a policy is judged."""

import math
import time
from contextlib import contextmanager

import robotrl

GOALS = {
    "HalfCheetah-v5": 5000,
    "Hopper-v5": 3000,
    "Walker2d-v5": 3000,
    "Ant-v5": 3000,
    "Humanoid-v5": 5000,
}
_EPISODES = 8


class Clock:
    def __init__(self, task, horizon, limit, is_racing=True):
        """Learning rates fall over `horizon` seconds, and stay small from there to `limit`."""
        self.task, self.horizon, self.limit, self.is_racing = task, horizon, limit, is_racing
        self.curve, self.reached, self._began = [], math.inf, time.process_time()

    def restart(self):
        self._began = time.process_time()

    def seconds(self):
        return time.process_time() - self._began

    def remaining(self):
        return max(1 - self.seconds() / self.horizon, 0.1)

    @contextmanager
    def stopped(self):
        now = self.seconds()
        yield
        self._began = time.process_time() - now

    def is_due(self):
        now, last = self.seconds(), self.curve[-1][0] if self.curve else 0
        return now >= self.limit or (self.is_racing and now - last >= max(3, 0.12 * now))

    def goes_on(self, policy):
        if self.is_due():
            now = self.seconds()
            with self.stopped():
                self.curve.append((now, score := self._judge(policy)))
            if self.is_racing and score >= GOALS[self.task]:
                self.reached = now
            return self.reached == math.inf and now < self.limit
        return True

    def _judge(self, policy):
        """On the batched env and, if it passes there, on Gymnasium's own."""
        score = robotrl.evaluate(policy, self.task, _EPISODES, seed=1).mean_return
        if self.is_racing and score >= GOALS[self.task]:
            return robotrl.evaluate(policy, f"gymnasium:{self.task}", _EPISODES).mean_return
        return score
