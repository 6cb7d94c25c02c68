"""The report's words, for a reader who is neither a programmer nor a statistician."""

from plainsvm.validation.evidence import Evidence
from plainsvm.validation.report.blocks import Blocks, table

TERMS = {
    "row": "one thing that is classified, such as a cell, with its measurements",
    "run": "rows that were measured together, such as those of one specimen",
    "recall": "the share of a class's rows that were given that class",
    "precision": "the share of the rows given a class that truly have it",
    "95% interval": "the range of true values with which the test data is consistent; less data gives a wider one",
    "slope": "how much a class's reported percentage rises with its true one, from run to run; 1 is right",
    "bias": "the mean of a class's reported percentage less its true one",
    "point": "the unit of a difference between percentages: from 5% to 7% is +2 points",
    "limits of agreement": "the range in which the difference lies for 95% of runs, as estimated from the test runs",
    "non-inferiority": "that a new model loses no more than a stated margin, by the whole interval of the change",
    "alignment": "the part of the code that adapts each run's measurements to the model, without knowing its labels",
    "label": "the class that a row truly has, according to the data",
    "training data, test data": "the rows from which the model learned, and the rows on which it was then measured",
    "cross-validation": "splitting the training data into folds, and measuring on each a model that learned without it",
    "alarm": "the part of the code that flags a run as unreliable, without knowing its labels",
    "model": "the formulas and numbers that define the classifier, worked out without rounding",
    "score": "a number that the model computes for a row; the scores decide the class",
    "vector, centre": "a stored point with which each row is compared; a support vector is one that is a training row",
    "compaction": "replacing the vectors by fewer centres, so that the code is smaller and faster",
    "generated code": "the program that plainsvm wrote from the model: in C for the product, and the same in Python",
    "arithmetic": "how the code holds numbers: float32 has about 7 digits, float64 about 16, and fixed uses integers",
    "oracle": "a second, more precise implementation of the model, against which the code is checked",
    "bound": "the most by which the code's rounding can move a score; a class is certain if that cannot change it",
    "host": "the computer that built this pack",
    "target": "a processor for which the code was compiled; all but the host were emulated (imitated in software)",
    "flash, RAM, stack": "a chip's memory for the program, for lasting values, and for the steps of one prediction",
    "branch coverage": "how many of the code's alternative paths the tests took",
    "seeded fault": "a mistake put into a copy of the code on purpose, to see whether the tests notice",
    "undefined behaviour": "an operation whose result the C language leaves open; a sanitizer looks for such faults",
    "MISRA C:2012": "guidelines for C in critical systems; a deviation is a recorded departure from one of them",
    "SHA-256, hash": "a fingerprint of a file, which any change to the file alters",
}


def explained(*terms: str) -> str:
    return " ".join(f"{term.capitalize()}: {TERMS[term]}." for term in terms)


def glossary(_: Evidence) -> Blocks:
    yield from table((), sorted(TERMS.items(), key=lambda term: term[0].lower()))
