"""scikit-learn's estimators, and the files that hold them.

Types are matched exactly, because a subclass may predict something else.
"""
