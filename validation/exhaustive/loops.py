"""The loops that numpy would make too slow for billions of inputs. They restate the oracle's head."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from plainsvm.model import Floats, Ints


@njit(cache=True, nogil=True)
def largest_errors(stored: NDArray[Any], unit: float, exact: Floats, n_columns: int) -> Floats:
    """(scores, columns): the largest error in each column of a grid. NaN counts as infinite."""
    largest = np.zeros((len(stored), n_columns))
    for score in range(len(stored)):
        so_far = largest[score]
        for start in range(0, stored.shape[1], n_columns):
            given, right = stored[score, start : start + n_columns], exact[score, start : start + n_columns]
            for column in range(n_columns):
                error = abs(given[column] * unit - right[column])
                error = np.inf if np.isnan(error) else error
                so_far[column] = error if error > so_far[column] else so_far[column]
    return largest


@njit(cache=True, nogil=True)
def count_votes(exact: Floats, pairs: Ints, handicaps: Floats) -> Floats:
    """(classes, rows): each class's votes, less its handicap for ties."""
    votes = np.empty((len(handicaps), exact.shape[1]))
    for k in range(len(handicaps)):
        votes[k] = -handicaps[k]
    for pair in range(len(pairs)):
        score, first, second = exact[pair], votes[pairs[pair, 0]], votes[pairs[pair, 1]]
        for row in range(len(score)):
            first[row] += score[row] > 0
            second[row] += score[row] <= 0
    return votes


@njit(cache=True, nogil=True)
def first_highest(points: Floats) -> NDArray[np.int32]:
    """For each column, the first row that holds its highest value."""
    chosen, highest = np.zeros(points.shape[1], np.int32), points[0].copy()
    for k in range(1, len(points)):
        own = points[k]
        for row in range(len(own)):
            leads = own[row] > highest[row]
            chosen[row] = k if leads else chosen[row]
            highest[row] = own[row] if leads else highest[row]
    return chosen
