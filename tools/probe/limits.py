"""Finds an operator's limits: the combinations of options under which a runtime fails.

The questions are the plainest one that the runtime gets right, each of its factors changed alone,
pairs of them, and seeded combinations. A failure is first reduced towards that plainest question,
until it has one cause. Each factor is then varied around it, and the options that still fail make
up the limit.
"""

import itertools
import random
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field

from questions import Keys
from verdicts import FALLS_BACK, RIGHT, WRONG, Case, Judge, make_case

COMMON_FACTORS = {"type", "opset", "empty", "dynamic", "rank", "broadcast"}
TRIES_FOR_A_RIGHT_ANSWER = 40


@dataclass
class Fault:
    verdict: str
    # For each factor that matters, the options under which it shows.
    options: dict[str, list[int]] = field(default_factory=dict)
    # Each limit takes one entry from each list.
    keys: list[list[Keys]] = field(default_factory=list)

    def covers(self, case: Case) -> bool:
        choices, factors = case.question.choices, case.question.factors
        return all(n in factors and choices.get(n, 0) in bad for n, bad in self.options.items())

    def limits(self) -> Iterator[Keys]:
        for parts in itertools.product(*self.keys):
            limit: Keys = {}
            for key, value in itertools.chain.from_iterable(part.items() for part in parts):
                limit[key] = [limit[key], value] if key == "when" and key in limit else value
            if self.verdict in (WRONG, FALLS_BACK):
                limit["effect"] = self.verdict.replace(" ", "-")
            yield limit


def neighbours(case: Case) -> Iterator[Case]:
    """With one factor changed."""
    question = case.question
    for name, factor in question.factors.items():
        for option in range(len(factor.options)):
            if other := make_case(question.op, {**question.choices, name: option}, name != "opset"):
                yield other


def pairs(start: Case) -> Iterator[Case]:
    """With two of the operator's own factors changed, such as its pads and how it counts them."""

    def own(case: Case) -> Iterator[Case]:
        choices = case.question.choices
        for name, factor in case.question.factors.items():
            if name in COMMON_FACTORS or name.startswith("input ") or choices.get(name):
                continue
            options = ({**choices, name: option} for option in range(1, len(factor.options)))
            yield from filter(None, (make_case(case.question.op, other) for other in options))

    return itertools.chain.from_iterable(own(case) for case in own(start))


def first_case(op: str) -> Case:
    """Mod is valid for floats only with another attribute than its default."""
    case = make_case(op, {}) or make_case(op, {"fmod": 1})
    assert case is not None, op
    return case


def combinations(start: Case, count: int, seed: int = 0) -> Iterator[Case]:
    """Random walks of a few steps, since some factors exist only under an option of another."""
    chance = random.Random(f"{start.question.op} {seed}")
    for _ in range(count):
        case = start
        for _ in range(chance.randint(2, 6)):
            question = case.question
            # A rare type or an empty input would hide most other faults.
            names = [
                n for n in question.factors if n not in ("type", "empty") or chance.random() < 0.3
            ]
            name = chance.choice(names)
            option = chance.randrange(len(question.factors[name].options))
            case = make_case(question.op, {**question.choices, name: option}) or case
        yield case


class Survey:
    def __init__(self, judge: Judge, op: str, effort: float) -> None:
        self.judge, self.op = judge, op
        self.first = first_case(op)
        self.count = round(effort * len(self.first.question.factors) ** 2)
        tries = itertools.islice(
            itertools.chain([self.first], neighbours(self.first)), TRIES_FOR_A_RIGHT_ANSWER
        )
        # With nothing to compute, or with only constants, any operator may seem to be there.
        fair = (case for case in tries if not case.question.choices.get("empty"))
        self.plainest = next((case for case in fair if judge.verdict(case) == RIGHT), None)

    def faults(self) -> list[Fault]:
        assert self.plainest is not None
        found: list[Fault] = []
        near = list(neighbours(self.plainest))
        # An option may bring factors of its own, as a cubic Resize brings its coefficient.
        known = self.plainest.question.factors.keys()
        further = (neighbours(case) for case in near if case.question.factors.keys() - known)
        mixed = combinations(self.plainest, self.count)
        for case in itertools.chain(near, *further, pairs(self.plainest), mixed):
            if any(fault.covers(case) for fault in found):
                continue
            if (verdict := self.judge.verdict(case)) not in (RIGHT, None):
                reduced = self.reduced(case, verdict == FALLS_BACK, found)
                found.append(self.around(reduced))
        return found

    def fails(self, case: Case, by_falling_back: bool) -> bool | None:
        verdict = self.judge.verdict(case)
        if verdict is None or (by_falling_back and verdict not in (RIGHT, FALLS_BACK)):
            return None
        return verdict != RIGHT and (verdict == FALLS_BACK) == by_falling_back

    def reduced(self, case: Case, by_falling_back: bool, found: list[Fault]) -> Case:
        assert self.plainest is not None
        plain = self.plainest.question.choices
        for name in 2 * list(case.question.choices):
            other = make_case(self.op, {**case.question.choices, name: plain.get(name, 0)})
            is_new = other and not any(fault.covers(other) for fault in found)
            if other and is_new and self.fails(other, by_falling_back):
                case = other
        return case

    def around(self, case: Case) -> Fault:
        assert self.plainest is not None
        fault = Fault(self.judge.verdict(case) or "")
        question = case.question
        for name, factor in question.factors.items():
            own = question.choices.get(name, 0)
            others = [option for option in range(len(factor.options)) if option != own]
            # In another type a wrong result may hide within the tolerance.
            is_blunt = name == "type" and own == 0 and fault.verdict == WRONG
            if is_blunt or factor.keys([own], others) == [{}]:
                if own != self.plainest.question.choices.get(name, 0) and not is_blunt:
                    print(f"No limit can name the {name} of: {case}", file=sys.stderr)
                continue
            failing = [own]
            passing: list[int] = []
            for option in others:
                other = make_case(self.op, {**question.choices, name: option}, name != "opset")
                fails = other and self.fails(other, fault.verdict == FALLS_BACK)
                if fails is not None:
                    (failing if fails else passing).append(option)
            # The other options may be invalid or unknown here, and still be right elsewhere.
            is_cause = own != self.plainest.question.choices.get(name, 0) and name != "opset"
            if is_cause and not passing and len(failing) <= len(others):
                passing = [option for option in others if option not in failing]
            keys = factor.keys(sorted(failing), passing) if passing else [{}]
            if keys != [{}]:
                fault.options[name] = failing
                fault.keys.append(keys)
        return fault
