"""What a model costs on a chip, and how many centres of a shape a budget holds."""

import math
from collections.abc import Callable
from typing import NamedTuple

from plainsvm.errors import PlainsvmError
from plainsvm.model import Model


class Cost(NamedTuple):
    """Also a budget, where infinity is no limit."""

    flash: float
    instructions: float

    def load(self, budget: "Cost") -> float:
        """The greater share of a limit that it takes. Up to 1, it fits."""
        return max(used / limit if limit < math.inf else 0.0 for used, limit in zip(self, budget, strict=True))


CostOf = Callable[[Model], Cost]


class Capacity(NamedTuple):
    centres: int
    """0 if not even one fits."""
    load: float
    """That of the smallest model that was measured."""


def capacity(cost_at: Callable[[int], Cost], budget: Cost, guess: int, most: int, exact: bool) -> Capacity:
    """Measures code of a few sizes. An `exact` count was seen to fit, and is within 1% of the greatest that does."""
    costs: dict[int, Cost] = {}
    fits, too_many, count = 0, most + 1, min(max(guess, 3), most)
    while too_many - fits > max(1, fits // 100):
        try:
            costs[count] = cost_at(count)
        except PlainsvmError:  # more than the target can address
            if count == 1:
                raise
            too_many, count = count, (fits + count) // 2
            continue
        fits, too_many = (count, too_many) if costs[count].load(budget) <= 1 else (fits, count)
        step = max(1, fits // 100)
        count = min(max(_estimate(costs, budget), fits + step * exact), too_many - 1)
        if not exact and len(costs) >= 2 and (count in costs or len(costs) == 3 or _is_near(count, costs)):
            fits = count
            break
        count = max(count, fits + 1, min(3, too_many - 1))  # compilers treat a loop of one or two rounds differently
    return Capacity(fits, costs[min(costs)].load(budget))


def _is_near(count: int, costs: dict[int, Cost]) -> bool:
    return min(costs) / 2 <= count <= 2 * max(costs)


def _estimate(costs: dict[int, Cost], budget: Cost) -> int:
    """Along the line from the size that was measured last to the one farthest from it."""
    last, cost = list(costs.items())[-1]
    if len(costs) == 1:
        return last * 2 if cost.load(budget) <= 1 else min(last // 2, int(last / cost.load(budget)))
    other = max(costs, key=lambda count: abs(count - last))
    room = (
        (limit - used) / max((there - used) / (other - last), 1.0)
        for used, there, limit in zip(cost, costs[other], budget, strict=True)
    )
    return last + math.floor(min(room))
