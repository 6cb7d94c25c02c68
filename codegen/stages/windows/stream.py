"""Windows from samples that come one at a time. A block is summarised once, for all the windows that hold it."""

from contextlib import ExitStack, nullcontext
from dataclasses import dataclass

import numpy as np

from plainsvm.codegen.ir.builder import Body, constant, count, shape_of, status
from plainsvm.codegen.ir.contracts import Quantity
from plainsvm.codegen.ir.nodes import Const, Function, Record, Type, Variable, maximum, minimum, select
from plainsvm.codegen.numerics.vectors import USUAL, WHOLE
from plainsvm.codegen.program import PENDING
from plainsvm.codegen.stages.certainty import Certainty, span_of
from plainsvm.codegen.stages.inputs import HIGH, LOW
from plainsvm.codegen.stages.loud import write_measured_test
from plainsvm.codegen.stages.predict import Classifier
from plainsvm.codegen.stages.windows.features import WindowCode
from plainsvm.codegen.stages.windows.layout import Layout
from plainsvm.codegen.stages.windows.samples import channel_limits, describe_summary, summarise_block
from plainsvm.model import Status


@dataclass(frozen=True)
class StreamCode:
    record: Record
    begin: Function
    add: Function
    is_certain: Function
    take_block: Function
    """It moves the summary on by the block in `samples`."""
    block_entries: int
    """Of the summary."""


def write_stream(code: WindowCode, classifier: Classifier, certainty: Certainty) -> StreamCode:
    layout, builder = code.layout, code.layout.builder
    since = "So many samples must follow before no window holds one "
    block = shape_of(layout.window.block, layout.window.n_channels)
    members = [
        Variable("samples", builder.arithmetic.real, block, doc="The block that is being filled."),
        Variable("summary", layout.kind, shape_of(*layout.summary.lengths), doc="Of the latest whole blocks."),
        Variable("filled", Type.U32, doc="The samples that the block has so far."),
        Variable("due", Type.U32, doc="The samples that the next window still lacks."),
        Variable("spoilt", Type.U32, doc=since + "that was invalid."),
        *[Variable("loud", Type.U32, doc=since + "that was out of range.")] * bool(classifier.report_loud),
        *[Variable("unusual", Type.U32, doc=since + "beyond the training data.")] * certainty.has_two_ranges,
    ]
    record = Record("stream", "One stream of samples. The caller owns it, and leaves it to stream_add.", tuple(members))
    stream = record.parameter(writable=True)
    newest = _write_newest(layout, stream)
    take_block = _write_take_block(layout, stream, newest)

    body, result = Body(), classifier.result.parameter()
    spans = [span_of(record.parameter().member("unusual").equals(0))] if certainty.has_two_ranges else []
    doc = "As is_certain, for the result that the latest call of stream_add has given."
    is_certain = builder.define(
        "stream_is_certain",
        (record.parameter(), result),
        body,
        certainty.of_result(*spans, result),
        doc=doc,
        public=True,
    )
    begin, add = _write_begin(layout, stream, newest), _write_add(code, classifier, stream, take_block)
    return StreamCode(record, begin, add, is_certain, take_block, int(_block_entries(layout)[0].value))


def _samples(number: Const) -> Const:
    """A public length as a counter has it."""
    return Const(number.value, Type.U32, number.name)


def _write_newest(layout: Layout, stream: Variable) -> Function:
    body, samples, n_earlier = Body(), stream.member("samples"), int(layout.n_blocks.value) - 1
    last = count("LAST_BLOCK", "Of a window.", n_earlier)
    summarise_block(layout, body, lambda t, channel: samples[t][channel], stream.member("summary"), last)
    doc = f"Summarises the samples as the newest block. {describe_summary(layout)}"
    return layout.builder.define("summarise_newest", (stream,), body, doc=doc)


def _block_entries(layout: Layout) -> tuple[Const, Const]:
    """Those of a summary for one block, and for all others."""
    one = int(layout.n_used.value * layout.part_length.value)
    return (
        count("BLOCK_ENTRIES", "The entries of a summary for one block.", one),
        count("KEPT_ENTRIES", "Those for all blocks but one.", layout.summary.lengths[0] - one),
    )


def _write_take_block(layout: Layout, stream: Variable, newest: Function) -> Function:
    body, summary, (step, kept) = Body(), stream.member("summary"), _block_entries(layout)
    for i in body.each("i", kept, unrolled=0):
        body.set(summary[i], summary[i + step])
    body.do(newest(stream))
    return layout.builder.define("take_block", (stream,), body, doc="The summary loses a block, and gains the newest.")


def _write_begin(layout: Layout, stream: Variable, newest: Function) -> Function:
    """No window sees these first values. They are valid, so the proof of ranges holds whatever the counters are."""
    assert stream.record
    body, samples, summary = Body(), stream.member("samples"), stream.member("summary")
    with body.loop("t", layout.block_length) as t:
        for c in body.each("c", layout.n_channels, unrolled=1):
            body.set(samples[t][c], channel_limits(layout, WHOLE)[c][LOW].to(samples.type))
    body.do(newest(stream))
    step, kept = _block_entries(layout)
    for i in body.each("i", kept, unrolled=0):
        place = body.let("place", kept - 1 - i)
        body.set(summary[place], summary[place + step])
    for counter in (member.name for member in stream.record.members if not member.shape):
        body.set(stream.member(counter), _samples(layout.length) if counter == "due" else 0)
    doc = "Starts a stream, whatever it held. Call it first, and again after a gap in the samples."
    return layout.builder.define("stream_begin", (stream,), body, doc=doc, public=True)


def _sample(layout: Layout) -> tuple[Variable, dict[str, Quantity]]:
    """The parameter, and the contract of a function that takes any sample."""
    sample = Variable("sample", layout.builder.arithmetic.real, (layout.n_channels,), alias="input_t")
    return sample, {sample.name: Quantity(np.asarray(layout.inputs.bits[: layout.window.n_channels]))}


def _write_sample_test(layout: Layout, which: int) -> Function:
    body, (sample, contract), limits = Body(), _sample(layout), channel_limits(layout, which)
    n_inside = body.variable("n_inside", Type.INDEX, 0)
    with body.loop("c", layout.n_channels, split="n_inside >= c") as c:
        low, high = (limits[c][end].to(sample.type) for end in (LOW, HIGH))
        with body.when((sample[c] >= low).refusing_nan() & (sample[c] <= high)):
            body.add(n_inside, 1)
    inside = n_inside.equals(layout.n_channels)
    doc = f"As in_{limits.name}, for one sample."
    return layout.builder.define(f"sample_in_{limits.name}", (sample,), body, inside, doc=doc, contract=contract)


def _write_count_down(layout: Layout, stream: Variable) -> Function:
    assert stream.record
    body = Body()
    for counter in (member.name for member in stream.record.members if not member.shape and member.name != "filled"):
        body.set(stream.member(counter), maximum(body.let(counter, stream.member(counter)), 1) - 1)
    return layout.builder.define("count_down", (stream,), body, doc="One sample has passed.")


def _write_take_sample(layout: Layout, stream: Variable, take_block: Function, notes_loud: bool) -> Function:
    body, (sample, contract), window, length = Body(), _sample(layout), layout.window, _samples(layout.length)
    last = constant("LAST_SAMPLE", "Of a block.", window.block - 1, Type.U32)
    place = body.let("place", minimum(body.let("filled", stream.member("filled")), last))
    with body.when(_write_sample_test(layout, WHOLE)(sample)):
        for c in body.each("c", layout.n_channels, unrolled=3):
            body.set(stream.member("samples")[place][c], sample[c])
    with body.otherwise(), ExitStack() as invalid:
        if notes_loud:
            with body.when(write_measured_test(layout.builder, "sample_is_measured", sample, contract)(sample)):
                body.set(stream.member("loud"), length)
            invalid.enter_context(body.otherwise())
        body.set(stream.member("spoilt"), length)
    # A sample between two windows is overwritten by the next.
    with (
        body.when(place < last),
        body.when(stream.member("due") < length) if window.hop > window.length else nullcontext(),
    ):
        body.set(stream.member("filled"), place + 1)
    with body.otherwise():
        body.do(take_block(stream))
        _keep_overlap(layout, body, stream)
    doc = "Adds a sample to the block, and a full block to the summary. An invalid sample is only noted."
    return layout.builder.define("take_sample", (stream, sample), body, doc=doc, contract=contract)


def _write_add(code: WindowCode, classifier: Classifier, stream: Variable, take_block: Function) -> Function:
    assert stream.record
    layout, builder, window = code.layout, code.layout.builder, code.layout.window
    body, (sample, contract), result = Body(), _sample(layout), classifier.result.parameter(writable=True)
    body.do(_write_count_down(layout, stream)(stream))
    body.do(_write_take_sample(layout, stream, take_block, bool(classifier.report_loud))(stream, sample))
    if any(member.name == "unusual" for member in stream.record.members):
        is_usual = _write_sample_test(layout, USUAL)(sample)
        body.set(stream.member("unusual"), select(is_usual, stream.member("unusual"), _samples(layout.length)))

    outcome = body.variable("status", Type.STATUS, PENDING)
    body.set(result.member("class_index"), -1)
    with body.when(stream.member("due").equals(0)):
        body.set(stream.member("due"), Const(window.hop, Type.U32, "HOP"))
        body.set(outcome, status(Status.INVALID_INPUT))
        with body.when(stream.member("spoilt").equals(0)), ExitStack() as quiet:
            if classifier.report_loud:
                with body.when(stream.member("loud") > 0):
                    body.set(outcome, classifier.report_loud(result))
                quiet.enter_context(body.otherwise())
            values = body.array("values", builder.arithmetic.real, builder.n_features)
            body.do(code.of_summary(stream.member("summary"), values))
            body.set(outcome, classifier.classify(values, result))
    doc = (
        "Takes one sample. With the WINDOW_LENGTH-th, and then with every HOP-th, it gives exactly what predict gives "
        "for the window that ends there. With all others it gives PENDING, and no class."
    )
    outcomes = (*classifier.predict.outcomes, PENDING)
    return builder.define(
        "stream_add",
        (stream, sample, result),
        body,
        outcome,
        doc=doc,
        public=True,
        contract=contract,
        outcomes=outcomes,
    )


def _keep_overlap(layout: Layout, body: Body, stream: Variable) -> None:
    """Windows that share no block may still share samples."""
    window, samples = layout.window, stream.member("samples")
    if window.block < window.length or window.hop >= window.length:
        body.set(stream.member("filled"), 0)
        return
    shared = constant("SHARED_SAMPLES", "Of a window and the next.", window.length - window.hop, Type.U32)
    with body.loop("t", shared) as t:
        later = body.let("later", t + Const(window.hop, Type.U32, "HOP"))
        for c in body.each("c", layout.n_channels, unrolled=3):
            body.set(samples[t][c], samples[later][c])
    body.set(stream.member("filled"), shared)
