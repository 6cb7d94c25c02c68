"""The verdict on a run, with its subject, value and limit. `prediction.alarm.judge` is its reference."""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from math import ceil

import numpy as np

from plainsvm.codegen.ir.builder import Body, constant, count, shape_of, table, verdict
from plainsvm.codegen.ir.nodes import Const, Expr, Function, Record, Type, Variable, absolute, maximum, select
from plainsvm.codegen.numerics.elementary import UNIT_BITS
from plainsvm.codegen.stages.runs.anchors import GAIN_BITS
from plainsvm.codegen.stages.runs.sums import ROW_LIMIT, Numbers
from plainsvm.codegen.stages.runs.tally import BINS, TallyCode
from plainsvm.model import Alarm, Floats, Verdict
from plainsvm.prediction.alarm import CLASS_DAMPING, N_BINS, PILE_SPARE_ROWS, RISK_PARTS, SPARE_ROWS
from plainsvm.prediction.alignment import GAINS
from plainsvm.prediction.mixture import MAX_POSITION

_SHARE_BITS, _WEIGHT_WIDTH, _MOST_WEIGHT_BITS = 24, 24, 40
_NO_SUBJECT = Const(-1, Type.I32)
_PARTS = {
    name: count(f"{name}_PART", f"The part of the risk that gives {reason.name}.", number)
    for number, (name, reason) in enumerate(zip(("MARGIN", "SHIFT", "SPREAD"), RISK_PARTS, strict=True))
}


def finding_members(numbers: Numbers) -> list[Variable]:
    bits, wide = f", times 2^{UNIT_BITS}" * numbers.builder.arithmetic.fixed, numbers.wide
    offset = Variable("about_offset", Type.U32, doc="After CORRECTION_TOO_LARGE: 1 for the offset, 0 for the gain.")
    return [
        Variable(
            "subject", Type.I32, doc="Set by run_finish: the input or the class that its verdict is about, or -1."
        ),
        Variable("value", wide, doc=f"What was found there{bits}. Each verdict says what this is."),
        Variable("limit", wide, doc=f"The limit that this value is beyond{bits}. Both are 0 after RELIABLE."),
        *([offset] if numbers.builder.model.alignment else ()),
        Variable("risk", wide, doc=f"Set by run_finish if it gets that far{bits}. The alarm rings above 1."),
    ]


@dataclass(frozen=True)
class AlarmCode:
    tally: TallyCode
    run: Variable

    @property
    def _alarm(self) -> Alarm:
        return self.tally.alarm

    @property
    def _numbers(self) -> Numbers:
        return Numbers(self.tally.builder)

    @property
    def verdicts(self) -> list[Verdict]:
        alarm = self._alarm
        optional = (
            (alarm.correction_limits, [Verdict.CORRECTION_TOO_LARGE]),
            (alarm.channel_limits, [Verdict.SHIFTED_CHANNEL, Verdict.UNUSUAL_SPREAD]),
            (alarm.pile_limits, [Verdict.PILED_VALUES]),
            (alarm.share_limits, [Verdict.UNUSUAL_SHARE]),
        )
        always = [Verdict.RELIABLE, Verdict.TOO_FEW_ROWS, Verdict.TOO_MANY_ROWS, Verdict.REJECTED_ROWS, *RISK_PARTS]
        return always + [reason for limits, reasons in optional if limits is not None for reason in reasons]

    def write_verdict(self, body: Body) -> Variable:
        """Each test is made only if none before it has failed."""
        run, numbers, alarm = self.run, self._numbers, self._alarm
        for name in ("value", "limit", *["about_offset"] * bool(numbers.builder.model.alignment)):
            body.set(run.member(name), 0)
        body.set(run.member("subject"), _NO_SUBJECT)
        outcome = body.variable("verdict", Type.VERDICT, verdict(Verdict.RELIABLE))
        rows = body.let("rows", run.member("rows"))
        fewest = constant("MIN_ROWS", "The alarm judges no run with fewer rows.", alarm.min_rows, Type.U32)
        with body.when(self._beyond(_NO_SUBJECT, *map(numbers.of_count, (rows, fewest, ROW_LIMIT)))):
            short = (rows < fewest).equivalent("a run of exactly MIN_ROWS is within its limits")
            body.set(outcome, select(short, verdict(Verdict.TOO_FEW_ROWS), verdict(Verdict.TOO_MANY_ROWS)))
        with body.otherwise(), ExitStack() as sound:
            if alarm.correction_limits is not None:
                with body.when(self._correction_too_large(alarm.correction_limits)(run)):
                    body.set(outcome, verdict(Verdict.CORRECTION_TOO_LARGE))
                sound.enter_context(body.otherwise())
            # Rounded up, so that a run with exactly that share passes.
            share = ceil(alarm.max_rejected * 2**_SHARE_BITS) / 2**_SHARE_BITS
            doc = "The share of a run's rows that may have no class"
            most = numbers.builder.constant("MAX_REJECTED_SHARE", doc, share, _SHARE_BITS, numbers.wide)
            allowed = body.let("allowed", numbers.times(rows, most, _SHARE_BITS - UNIT_BITS))
            with body.when(self._beyond(_NO_SUBJECT, numbers.of_count(run.member("rejected")), 0, allowed)):
                body.set(outcome, verdict(Verdict.REJECTED_ROWS))
            with body.otherwise():
                body.set(outcome, self._weigh_signals()(run))
        return outcome

    def _beyond(self, subject: Expr, value: Expr, low: Expr | float, high: Expr) -> Expr:
        numbers, run, body = self._numbers, self.run, Body()
        about, given = Variable("subject", Type.I32), [Variable(n, numbers.wide) for n in ("value", "low", "high")]
        limit = body.let("limit", numbers.clamp(*given))
        excess, so_far = (
            body.let("excess", given[0] - limit),
            body.let("so_far", run.member("value") - run.member("limit")),
        )
        worse = body.let("worse", absolute(excess) > absolute(so_far))
        with body.when(worse):
            for name, found in (("subject", about), ("value", given[0]), ("limit", limit)):
                body.set(run.member(name), found)
        return numbers.builder.define(
            "is_beyond",
            (run, about, *given),
            body,
            worse,
            doc="Whether a value is further outside its limits than any before it. The record then holds it.",
            contract={about.name: numbers.builder.quantity(0), **numbers.contract("value", "low", "high")},
            outlined=True,
        )(run, subject.to(Type.I32), value, low, high)

    def _correction_too_large(self, limits: Floats) -> Function:
        numbers, builder, run, body = self._numbers, self._numbers.builder, self.run, Body()
        of_gain, of_offset = np.minimum(limits, [GAINS[1], MAX_POSITION]).T
        gain_limits = numbers.table("gain_limits", "For each input, the greatest |gain - 1|", of_gain)
        offset_limits = numbers.table("offset_limits", "For each input, the greatest |offset|", of_offset)
        too_large = body.variable("too_large", Type.BOOL, False)
        with body.loop("j", builder.n_features) as j:
            gain = builder.rescaled(body, "gain", run.member("gain")[j], GAIN_BITS - UNIT_BITS, numbers.wide)
            change, move = (
                body.let("change", gain_limits[j].to(gain.type)),
                body.let("move", offset_limits[j].to(gain.type)),
            )
            tests = (
                (gain, numbers.one - change, numbers.one + change),
                (run.member("offset")[j].to(gain.type), 0 - move, move),
            )
            for about_offset, test in enumerate(tests):
                with body.when(self._beyond(j, *test)):
                    body.set(too_large, True)
                    body.set(run.member("about_offset"), about_offset)
        doc = "Whether a gain or an offset is beyond its limit."
        return builder.define("correction_too_large", (run,), body, too_large, doc=doc)

    @cached_property
    def _risks(self) -> Record:
        wide, shape = self._numbers.wide, shape_of(count("N_RISK_PARTS", "Margin, shift and spread.", len(_PARTS)))
        members = (
            Variable("totals", wide, shape, doc="Each part of the risk."),
            Variable("largest", wide, shape, doc="Its largest term."),
            Variable("subjects", Type.I32, shape, doc="The class or the input of that term."),
            Variable("spreads", wide, (self.tally.builder.n_classes,), doc="Each class's spread, over all inputs."),
        )
        return Record("risks", "The weighted signals of a run.", members)

    def _add_risk(self, body: Body, risks: Variable, part: str, subject: Expr, term: Expr) -> None:
        numbers, inner = self._numbers, Body()
        which, about, amount = Variable("part", Type.INDEX), Variable("subject", Type.I32), Variable("term", term.type)
        inner.add(risks.member("totals")[which], amount)
        with inner.when(amount > risks.member("largest")[which]):
            inner.set(risks.member("largest")[which], amount)
            inner.set(risks.member("subjects")[which], about)
        doc = "Adds a term to one part of the risk, and keeps the subject of its largest."
        contract = {about.name: numbers.builder.quantity(0), **numbers.contract(amount.name)}
        add = numbers.builder.define("add_risk", (risks, which, about, amount), inner, doc=doc, contract=contract)
        body.do(add(risks, _PARTS[part], subject.to(Type.I32), term))

    def _weighted(self, name: str, doc: str, weights: Floats) -> tuple[Expr, int]:
        bits = min(int(self.tally.builder.arithmetic.bits(np.abs(weights).max(), _WEIGHT_WIDTH)), _MOST_WEIGHT_BITS)
        return self._numbers.table(name, doc, weights, bits), bits

    def _class_divisor(self, body: Body, k: Expr) -> Variable:
        numbers, run = self._numbers, self.run
        doc = "A class's sums are divided by its rows plus this share of all rows"
        damping = run.member("rows").to(numbers.wide) * numbers.constant("CLASS_DAMPING", doc, CLASS_DAMPING)
        return body.let("divisor", numbers.of_count(run.member("counts")[k]) + damping)

    def _classified(self, body: Body) -> Variable:
        """The rows that have a class, and at least 1."""
        numbers = self._numbers
        rows, rejected = (numbers.of_count(self.run.member(name)) for name in ("rows", "rejected"))
        return body.let("classified", numbers.clamp(rows - rejected, numbers.one, rows))

    def _check_channels(self) -> Function:
        numbers, builder, run, body = self._numbers, self.tally.builder, self.run, Body()
        wide, risks, limits = numbers.wide, self._risks.parameter(writable=True), self._alarm.channel_limits
        weights, bits = self._weighted(
            "shift_weights", "Of each class's shift in each input", self._alarm.shift_weights
        )
        outcome = body.variable("verdict", Type.VERDICT, verdict(Verdict.RELIABLE))
        classified = None if limits is None else self._classified(body)
        with body.loop("j", self.tally.n_channels) as j:
            totals = [body.variable(name, wide, 0) for name in ("shift", "spread") if classified]
            risk = body.variable("risk", wide, 0)
            with body.loop("k", builder.n_classes) as k:
                above, below = (
                    body.let(s, self.tally.in_deviations(run.member(s)[k][j], k, j)) for s in ("above", "below")
                )
                moved = body.let("moved", above - below)
                terms = body.let("distance", absolute(moved)), body.let("size", above + below)
                divisor = self._class_divisor(body, k)
                body.add(risk, numbers.times(numbers.divide(terms[0], divisor), weights[k][j], bits))
                body.add(risks.member("spreads")[k], numbers.divide(terms[1], divisor))
                for total, term in zip(totals, terms, strict=False):
                    body.add(total, term)
            self._add_risk(body, risks, "SHIFT", j, risk)
            if classified and limits is not None:
                shift, spread = (numbers.divide(total, classified) for total in totals)
                most_shift, least, most = (
                    numbers.table(name, f"For each input, the {what}", column)[j].to(wide)
                    for (name, what), column in zip(_CHANNEL_LIMITS.items(), limits.T, strict=True)
                )
                with body.when(self._beyond(j, shift, 0, most_shift)):
                    body.set(outcome, verdict(Verdict.SHIFTED_CHANNEL))
                with body.when(self._beyond(j, spread, least, most)):
                    body.set(outcome, verdict(Verdict.UNUSUAL_SPREAD))
        doc = "Measures each input's shift and spread within the classes, and adds the shifts to the risk."
        return builder.define("check_channels", (run, risks), body, outcome, doc=doc)

    def _weigh_classes(self) -> Function:
        assert self.run.record
        numbers, builder, alarm, body = self._numbers, self.tally.builder, self._alarm, Body()
        run, risks = self.run.record.parameter(), self._risks.parameter(writable=True)
        with body.loop("k", builder.n_classes) as k:
            divisor = self._class_divisor(body, k)
            presence = body.let("presence", numbers.divide(numbers.of_count(run.member("counts")[k]), divisor))
            inside = body.let("inside", numbers.divide(numbers.of_count(run.member("inside")[k]), divisor))
            for part, name, signal, usual, given in (
                ("MARGIN", "inside", inside, alarm.usual_inside, alarm.inside_weights),
                ("SPREAD", "spread", risks.member("spreads")[k], alarm.usual_spread, alarm.spread_weights),
            ):
                expected = numbers.table(f"usual_{name}", f"For each class, the usual `{name}` of one row", usual)
                weights, bits = self._weighted(f"{name}_weights", f"Of each class's excess `{name}`", given)
                excess = body.let(f"excess_{name}", signal - numbers.times(presence, expected[k]))
                self._add_risk(body, risks, part, k, numbers.times(excess, weights[k], bits))
        doc = "Adds to the risk each class's share inside the margin and its spread, as far as they exceed the usual."
        return builder.define("weigh_classes", (run, risks), body, doc=doc)

    def _check_piles(self, limits: Floats) -> Function:
        numbers, builder, run, body = self._numbers, self.tally.builder, self.run, Body()
        most = numbers.table("greatest_piles", "For each input, the greatest share of the rows on one value", limits)
        outcome, classified = body.variable("verdict", Type.VERDICT, verdict(Verdict.RELIABLE)), self._classified(body)
        rows = numbers.constant("PILE_SPARE_ROWS", "A pile may have so many more", PILE_SPARE_ROWS)
        spare = body.let("spare", numbers.divide(rows, classified))
        even = numbers.constant("EVEN_SHARE", "What each bin holds of values that vary smoothly", 1 / N_BINS)
        with body.loop("j", self.tally.n_channels) as j:
            fullest = body.variable("fullest", Type.U32, 0)
            with body.loop("bin", BINS) as b:
                body.set(fullest, maximum(run.member("bins")[j][b], fullest))
            pile = body.let("pile", numbers.divide(numbers.of_count(fullest), classified) - even)
            with body.when(self._beyond(j, pile, 0 - even, most[j].to(pile.type) + spare)):
                body.set(outcome, verdict(Verdict.PILED_VALUES))
        doc = "Compares the share of the rows by which each input's fullest bin stands out with its limit."
        return builder.define("check_piles", (run,), body, outcome, doc=doc)

    def _check_shares(self, limits: Floats) -> Function:
        numbers, builder, run, body = self._numbers, self.tally.builder, self.run, Body()
        least, most = (
            numbers.table(f"{side}_shares", f"Of each class, the {side} share of the rows that have a class", column)
            for side, column in zip(("least", "greatest"), limits.T, strict=True)
        )
        outcome, classified = body.variable("verdict", Type.VERDICT, verdict(Verdict.RELIABLE)), self._classified(body)
        fewer, more = (
            body.let(
                name,
                numbers.divide(numbers.constant(f"{name}_ROWS", f"A class may have so many {name}", rows), classified),
            )
            for name, rows in zip(("fewer", "more"), SPARE_ROWS, strict=True)
        )
        with body.loop("k", builder.n_classes) as k:
            shares = [body.let("share", numbers.divide(numbers.of_count(run.member("counts")[k]), classified))]
            low, high = body.let("low", least[k].to(more.type) - fewer), body.let("high", most[k].to(more.type) + more)
            if (clear := self._alarm.clear_shares) is not None:
                doc = "For each class, 1 if its rows inside the margin do not count towards its least share."
                left_out = table("clear_shares", doc, clear.astype(np.int64))[k].to(Type.U32)
                doubtful = body.let("doubtful", run.member("inside")[k] * left_out)
                shares.append(body.let("clear", shares[0] - numbers.divide(numbers.of_count(doubtful), classified)))
            for share in shares:
                with body.when(self._beyond(k, share, low, high)):
                    body.set(outcome, verdict(Verdict.UNUSUAL_SHARE))
        doc = "Compares each class's share with its limits, which a few rows widen."
        return builder.define("check_shares", (run,), body, outcome, doc=doc)

    def _weigh_signals(self) -> Function:
        numbers, run, body = self._numbers, self.run, Body()
        risks = body.record("risks", self._risks)
        body.clear(risks)
        outcome = body.variable("verdict", Type.VERDICT, self._check_channels()(run, risks))
        body.do(self._weigh_classes()(run, risks))
        margin, shift, spread = (risks.member("totals")[part] for part in _PARTS.values())
        body.set(run.member("risk"), margin + shift + spread)
        reliable = outcome.equals(verdict(Verdict.RELIABLE))
        if self._alarm.pile_limits is not None:
            with body.when(reliable):
                body.set(outcome, self._check_piles(self._alarm.pile_limits[:, 1])(run))
        if self._alarm.share_limits is not None:
            with body.when(reliable):
                body.set(outcome, self._check_shares(self._alarm.share_limits)(run))
        with body.when(reliable & (run.member("risk") > numbers.one)):
            part = body.variable("part", Type.INDEX, _PARTS["MARGIN"])
            body.set(outcome, verdict(RISK_PARTS[0]))
            for later, reason in list(zip(_PARTS.values(), RISK_PARTS, strict=True))[1:]:
                with body.when(risks.member("totals")[later] > risks.member("totals")[part]):
                    body.set(part, later)
                    body.set(outcome, verdict(reason))
            body.set(run.member("subject"), risks.member("subjects")[part])
            body.set(run.member("value"), run.member("risk"))
            body.set(run.member("limit"), numbers.one)
        doc = "Tests the channels and the shares, then the risk. If that is above 1, its largest part is the reason."
        return numbers.builder.define("weigh_signals", (run,), body, outcome, doc=doc)


_CHANNEL_LIMITS = {
    "greatest_shifts": "greatest shift",
    "least_spreads": "least spread",
    "greatest_spreads": "greatest spread",
}
