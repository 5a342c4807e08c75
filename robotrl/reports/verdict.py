"""What a comparison shows, in plain words.

Where no entry differs from the baseline, a verdict claims a difference at most one time in 20,
however many entries there are.
"""

from collections.abc import Callable, Iterable
from statistics import median
from typing import TYPE_CHECKING, NamedTuple

from robotrl.core.rates import percent
from robotrl.reports.scores import Entry
from robotrl.stats import differences

if TYPE_CHECKING:
    from robotrl.reports.comparison import Comparison

_TIE = 0.01  # of what training gained: scores within this of each other are as good as equal


class _Question(NamedTuple):
    title: str
    more: str
    less: str
    values: Callable[[Entry], list[float]]


_RETURN = _Question("Return", "higher", "lower", lambda entry: entry.returns)


def sentences(comparison: "Comparison") -> list[str]:
    crashes = [
        f"{e.name} crashed on {e.crashed} of its seeds." for e in comparison.entries if e.crashed
    ]
    if not comparison.ranked:
        return ["No run has finished.", *crashes]
    if len(comparison.ranked) == 1:
        return [_leader(comparison), *_unsolved(comparison), *crashes]
    return [*_unsolved(comparison), *_findings(comparison), *crashes]


def _unsolved(comparison: "Comparison") -> list[str]:
    if not comparison.goal or comparison.is_solved:
        return []
    opening = {1: "It did not solve the task", 2: "Neither solved it"}
    return [
        f"{opening.get(len(comparison.ranked), 'None solved it')}: no snapshot reached "
        f"{comparison.goal}."
    ]


def _findings(comparison: "Comparison") -> list[str]:
    if not (baseline := comparison.baseline):
        return [f"Cannot tell: the baseline {comparison.baseline_name} has no score."]
    others = [entry for entry in comparison.ranked if entry is not baseline]
    tie = _tie(comparison)

    def enough(questions: int) -> list[Entry]:
        size, tests = len(baseline.scored), questions * len(others)
        return [e for e in others if differences.could_pass(len(e.scored), size, tests)]

    if not enough(1):
        fewest = min(len(entry.scored) for entry in comparison.ranked)
        return [
            tie
            or f"Cannot tell which is best: that takes {differences.seeds_needed(len(others))} "
            f"seeds of each, and not {fewest}.",
            "For what it is worth, " + _leader(comparison),
        ]
    # The counts of seeds alone decide what is asked, so that no result can steer it.
    questions, remarks = [_RETURN], []
    if comparison.goal and enough(2):
        title, target = f"Time to {comparison.goal}", comparison.target
        questions += [_Question(title, "longer", "shorter", lambda e: e.costs("seconds", target))]
    elif comparison.is_solved:
        needed = differences.seeds_needed(2 * len(others))
        remarks += [f"To judge the time to {comparison.goal} too takes {needed} seeds of each."]
    # A crash may have been the worst seed, so what is left is no fair sample.
    tested = [e for e in enough(len(questions)) if not (e.crashed or baseline.crashed)]
    signs = _signs(questions, tested, baseline)
    answers = [_answer(question, signs[question], others, baseline) for question in questions]
    if tie and not any(signs[_RETURN].values()):
        answers[0] = tie
    return (answers if comparison.is_solved else answers[:1]) + remarks


def _signs(
    questions: list[_Question], entries: list[Entry], baseline: Entry
) -> dict[_Question, dict[str, int]]:
    """For each entry, 1 if it is above the baseline, -1 if below, and 0 if chance explains it."""
    asked = [(question, entry) for question in questions for entry in entries]
    samples = [(question.values(entry), question.values(baseline)) for question, entry in asked]
    passed = differences.significant([differences.rank_test(*pair) for pair in samples])
    signs: dict[_Question, dict[str, int]] = {question: {} for question in questions}
    for (question, entry), pair, is_real in zip(asked, samples, passed, strict=True):
        is_above = differences.chance_of_beating(*pair) > 0.5
        signs[question][entry.name] = (1 if is_above else -1) if is_real else 0
    return signs


def _answer(
    question: _Question, signs: dict[str, int], entries: list[Entry], baseline: Entry
) -> str:
    phrases = {
        1: question.more + " for {}",
        -1: question.less + " for {}",
        0: "cannot tell for {}, as chance could explain the gap",
        None: "cannot tell for {}, as seeds are missing",
    }
    parts = [
        phrase.format(_listed(names))
        for sign, phrase in phrases.items()
        if (names := [entry.name for entry in entries if signs.get(entry.name) == sign])
    ]
    return f"{question.title}, against {baseline.name}: {'; '.join(parts)}."


def _tie(comparison: "Comparison") -> str | None:
    scores = [score for entry in comparison.scored for score in entry.scores]
    low, high = (pick(score.mean_return for score in scores) for pick in (min, max))
    gain = low - median(score.curve[0].mean_return for score in scores)
    if high - low > _TIE * max(gain, 0) or any(entry.crashed for entry in comparison.entries):
        return None
    ends = dict.fromkeys(format(end, comparison.return_format) for end in (low, high))
    return f"All tie on return: every run gets {' to '.join(ends)}."


def _leader(comparison: "Comparison") -> str:
    entry = comparison.ranked[0]
    facts = [f"{entry.name} gets a return of {entry.median.value:{comparison.return_format}}"]
    if success := entry.rate("success"):
        facts.append(f"succeeds on {percent(success.value)} of unseen starts")
    if failure := entry.rate("failure"):
        facts.append(f"fails on {percent(failure.value)}" + " of unseen starts" * (not success))
    return _listed(facts) + "."


def _listed(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last
