"""The alignment and the alarm in words and formulas, with their limits and each test run's correction."""

from plainsvm.prediction.alarm import CLASS_DAMPING, N_BINS, PILE_SPARE_ROWS, SPARE_ROWS
from plainsvm.prediction.alignment import ANCHOR_DAMPING, GAINS, MAX_DEVIATION, MAX_ROWS, USUAL_DEVIATION
from plainsvm.prediction.mixture import PART_DAMPING, SHARE_DAMPING, SHARE_SCALE
from plainsvm.text import NOTHING, counted, percent
from plainsvm.validation.evidence import Evidence
from plainsvm.validation.metrics.run_rules import AlarmRules, AlignmentRules, MixtureRules, RunReading
from plainsvm.validation.report.blocks import Alert, Blocks, Formula, Heading, Note, Strong, Text, table

FEATURES_IN_A_TABLE, MOST_CORRECTIONS = 3, 600


def alignment(evidence: Evidence, rules: AlignmentRules) -> Blocks:
    yield Heading("How a run is aligned")
    yield Text(
        "An instrument's gain and offset drift from run to run. The code estimates them from the run's own rows, "
        f"without labels and without the classifier, and undoes them. It needs {counted(rules.min_rows, 'valid row')}; "
        "those of a shorter run get no class. Each measurement x is put into a unit in which rows lie about 1 "
        f"from the nearest of {rules.anchors:,} anchors, which are typical places of the training rows:"
    )
    yield Formula("u[j] = gain[j] × (x[j] − origin[j]) × scale[j] + offset[j]")
    sharing = (
        "shares each row among the anchors with weights w ∝ exp(−‖u − anchor‖² / 2s), where s is "
        + ", then ".join(f"{softness:.3g}" for softness in rules.softness)
        if any(rules.softness)
        else "gives each row to its nearest anchor, with the weight w = 1"
    )
    yield Text(
        f"Gain and offset start at 1 and 0. Each of {counted(len(rules.softness), 'pass')} over the run's n rows "
        f"{sharing}. With g = u[j] − anchor[j], cut off at ±{MAX_DEVIATION:g}, it measures for each anchor and feature:"
    )
    divisor = f"(Σ w + n / {1 / ANCHOR_DAMPING:g})"
    yield Formula(
        f"shift = Σ w × g / {divisor}\n"
        f"spread = Σ w × (|g| − {USUAL_DEVIATION:g}) / {divisor}\n"
        f"presence = Σ w / {divisor}"
    )
    yield Text(
        "Two weighted sums of a feature's signals, a and b, improve its correction. Their weights were learned from "
        "training runs that were given known gains and offsets, and other mixes of classes."
    )
    yield Formula(f"gain ← gain × (1 + a), kept from {GAINS[0]:g} to {GAINS[1]:g}\noffset ← offset × (1 + a) + b")
    if rules.mixture:
        yield from _mixture(rules.mixture)
    yield Text("The classifier gets the row in its own units again, kept within the accepted range:")
    yield Formula("corrected[j] = origin[j] + u[j] / scale[j]")
    features = zip(evidence.model.features, rules.origins, rules.scales, strict=True)
    rows = ((feature.name, origin, scale, 1 / scale) for feature, origin, scale in features)
    yield from table(("feature", "origin", "scale", "an offset of 1, in its own units"), rows, "lr")
    yield Note("The anchors and the weights are in model.json. Section 15 has the C.")


def _mixture(mixture: MixtureRules) -> Blocks:
    yield Text(
        "Runs also differ in shape. So each anchor has a Gaussian part, in "
        f"{counted(mixture.dimensions, 'dimension')}, whose share, centre and covariance are fitted to this run in "
        f"{counted(mixture.rounds, 'further pass')}, by expectation and maximisation. With r the probability that a "
        "row belongs to a part, and e its gap from that part's trained centre, each pass gives the part:"
    )
    joined = f"n / {1 / PART_DAMPING:g}"
    yield Formula(
        f"mean = Σ r × e / m,   where m = Σ r + {joined}\n"
        f"covariance = (Σ r × e eᵀ + trained covariance × {joined}) / m − mean meanᵀ\n"
        f"share ∝ Σ r / n + {SHARE_DAMPING:g} × trained share"
    )
    yield Text("So a rare or absent part stays as it was trained.")
    if mixture.has_readout:
        yield Text(
            "A readout, learned from the labels of the training runs, then moves the borders between the parts. With "
            "the covariance written as L D Lᵀ, each part has four signals for each axis i, and weights a, b and c:"
        )
        yield Formula(
            f"s = (1, mean[i], −ln D[i], cost),   where cost = Σ ln D[i] − 2 ln({SHARE_SCALE} × share)\n"
            "mean[i] ← mean[i] + a · s,   D[i] ← D[i] / (1 + b · s),   cost ← cost + Σ c · s\n"
            "L ← factor × L + added,   below the diagonal\n"
            "r ∝ exp(−(cost + Σ y[i]² / D[i]) / 2),   where L y = e − mean"
        )
    yield Text(
        "Each row is then drawn towards the anchors of its parts p, "
        "which lets a border between classes follow their place, width and share in this run:"
    )
    yield Formula(f"u ← u + {mixture.pull:.4g} × (Σ r[p] × anchor[p] − u)")


def corrections(evidence: Evidence) -> Blocks:
    readings, alarm = evidence.performance.readings, evidence.model.alarm
    if not readings:
        return
    names, limits = [feature.name for feature in evidence.model.features], alarm.correction_limits if alarm else None
    shown = readings[: max(MOST_CORRECTIONS // len(names), 10)]
    yield Heading("Each test run's correction")

    def cells(reading: RunReading, j: int) -> list[str]:
        if reading.gains is None or reading.offsets is None:
            return [NOTHING] * 2
        gain, offset = reading.gains[j], reading.offsets[j]
        beyond = (abs(gain - 1) > limits[j][0], abs(offset) > limits[j][1]) if limits else (False, False)
        return [
            (Alert if far else str)(text) for text, far in zip((f"{gain:.3f}", f"{offset:+.2f}"), beyond, strict=True)
        ]

    for start in range(0, len(names), FEATURES_IN_A_TABLE):
        features = range(start, min(start + FEATURES_IN_A_TABLE, len(names)))
        rows = [[str(reading.run), *(cell for j in features for cell in cells(reading, j))] for reading in shown]
        if limits:
            ends = (text for j in features for text in (f"1 ± {limits[j][0]:.3f}", f"±{limits[j][1]:.2f}"))
            rows.insert(0, list(map(Strong, ("limit", *ends))))
        yield from table(
            ("run", *(f"{what} of {names[j]}" for j in features for what in ("gain", "offset"))), rows, "lr"
        )
    yield Note(
        "As the generated code estimated them; offsets are in the unit of u. "
        + (
            "A correction beyond its limit is marked, and flags the run."
            if limits
            else "Without an alarm they have no limit."
        )
        + f" The first {len(shown):,} runs; evidence.json has them all." * (len(shown) < len(readings))
    )


def alarm_rules(evidence: Evidence, rules: AlarmRules) -> Blocks:
    yield Heading("How the alarm judges a run")
    aligned = ", less the run's gain and offset," * evidence.model.aligns
    yield Text(
        f"For each row that gets a class k, each measurement x{aligned} is compared with that class's usual centre, in "
        "the class's standard deviations. The sums Σ below are over the n[k] rows of class k; n is all rows of the run."
    )
    divisor = f"(n[k] + n / {1 / CLASS_DAMPING:g})"
    yield Formula(
        f"d[j] = (x[j] − centre[k][j]) × scale[k][j], cut off at ±{MAX_DEVIATION:g}\n"
        f"inside[k] = (rows whose lead is below {rules.margin:.4g} − n[k] × usual share) / {divisor}\n"
        f"displaced[k][j] = |Σ d[j]| / {divisor}\n"
        f"wide[k] = (Σ |d[j]| over all j − n[k] × usual sum) / {divisor}\n"
        "risk = the sum of all these, each times its weight"
    )
    yield Text(
        "A row's lead is how far its class is ahead of the nearest rival. The weights are learned. "
        "The first of these that holds flags the run, and is its reason:"
    )
    conditions = [
        f"It has fewer than {rules.min_rows:,} rows, or more than {MAX_ROWS:,}.",
        *["A gain or an offset of its correction is beyond its limit."] * bool(rules.correction_limits),
        f"More than {percent(rules.max_rejected, 1)} of its rows have no class.",
        *["A channel's shift or spread is beyond its limits, below."] * bool(rules.channel_limits),
        *["A channel's pile is above its limit, below."] * bool(rules.pile_limits),
        *["A class's share is beyond its limits, below."] * bool(rules.share_limits),
        "The risk is above 1.",
    ]
    yield from (Text(condition, f"{number}.") for number, condition in enumerate(conditions, 1))
    yield from _limits(evidence, rules)


def _limits(evidence: Evidence, rules: AlarmRules) -> Blocks:
    if rules.channel_limits:
        rows = (
            (name, f"{s:.2f}", f"{a:.2f} to {b:.2f}")
            for name, (s, a, b) in zip(rules.channels, rules.channel_limits, strict=True)
        )
        yield from table(("channel", "largest shift", "spread"), rows, "lr")
        yield Note(
            "A channel's shift is |Σ d[j]| and its spread Σ |d[j]|, each added over the classes and divided by the "
            "rows that got a class."
        )
    if rules.pile_limits:
        yield Text(
            f"Values that vary smoothly fill the {N_BINS} bins below alike, wherever they lie. A channel that is "
            "stuck, saturated or dropping out gives many rows one value, and so fills one bin:"
        )
        yield Formula(
            f"bin = (the whole part of |x[j]| / width[j]) mod {N_BINS}\n"
            f"pile[j] = (rows in the fullest bin) / (rows that got a class) − 1/{N_BINS}"
        )
        piles = zip(rules.channels, rules.pile_limits, strict=True)
        cells = ((name, width, percent(most, 1) if most < 1 else "no limit") for name, (width, most) in piles)
        yield from table(("channel", "width", "largest pile"), cells, "lr")
        yield Note(f"A pile may have {PILE_SPARE_ROWS} rows more, so that chance flags no short run.")
    if rules.share_limits:
        clear_shares = rules.clear_shares or [0] * len(rules.share_limits)
        shares = zip(evidence.model.classes, rules.share_limits, clear_shares, strict=True)
        ends = (
            (name, percent(low) + " *" * bool(clear) if low else "no limit", percent(high) if high < 1 else "no limit")
            for name, (low, high), clear in shares
        )
        yield from table(("class", "least share", "largest share"), ends, "lr")
        yield Note(
            f"Of the rows that got a class. A class may have {counted(SPARE_ROWS[0], 'row')} fewer, or {SPARE_ROWS[1]} "
            "more, so that chance flags no short run."
            + f" * Counting only its rows whose lead is at least {rules.margin:.4g}, since a class that is absent "
            "still gets doubtful rows from its neighbours." * any(clear_shares)
        )
