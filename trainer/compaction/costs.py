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


def capacity(cost_at: Callable[[int], Cost], budget: Cost, guess: int, most: int, each: float, exact: bool) -> Capacity:
    """Measures code of a few sizes. A centre takes about `each` bytes.

    An `exact` count was seen to fit, and is within 1% of the greatest that does.
    """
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
        estimate = min(max(_estimate(costs, budget, each), fits), too_many - 1)
        # That none fits is believed only of a small size, since the code around many centres is often slower.
        settled = (abs(estimate - count) <= count / 6 or len(costs) >= 3) if estimate else count <= 3 and len(costs) > 1
        if not exact and settled:
            fits = estimate
            break
        # Compilers treat a loop of one or two rounds differently, so those come last.
        count = min(max(estimate, fits + max(1, fits // 100), 3), too_many - 1)
    return Capacity(fits, costs[min(costs)].load(budget))


def _estimate(costs: dict[int, Cost], budget: Cost, each: float) -> int:
    """From the size that was measured last. The size of the code itself varies too much to take a slope from it."""
    last, cost = list(costs.items())[-1]
    other = max(costs, key=lambda count: abs(count - last))
    instructions_each = cost.instructions / last / 1.5
    if abs(other - last) > last / 5:
        instructions_each = max((costs[other].instructions - cost.instructions) / (other - last), 10)
    room = min((budget.flash - cost.flash) / each, (budget.instructions - cost.instructions) / instructions_each)
    return last + math.floor(room)
