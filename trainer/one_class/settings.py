"""The default share of false alarms, and the settings that a one-class model refuses, by the reason."""

FALSE_ALARMS = 0.01
NOT_FOR_ONE_CLASS = {
    "it has the rbf kernel and the solver smo, under which all that is far from the normal rows is an anomaly": (
        *("kernel", "degree", "coef0", "feature_map", "objective", "solver"),
    ),
    "--false-alarms sets its boundary": (
        *("cost", "hard_margin", "budget", "class_weights", "class_bias", "priors", "loss_matrix"),
    ),
    "it sees no anomalies to tune on, and chooses its own gamma unless --gamma is given": (
        *("tune", "costs", "gammas", "degrees", "min_accuracy", "min_recall", "min_pair_accuracy", "specialists"),
    ),
    "probabilities need examples of both classes": ("probabilities", "doubt_below"),
    "it calls a novel row an anomaly already": ("reject_novel", "novelty_balls"),
    "alignment would remove the very shifts that it is to find": ("align",),
    "it has no alarm for runs; `plainsvm count` gives each run's share of anomalies": (
        *("bad_below", "bad_runs", "good_runs", "min_rows"),
    ),
}
