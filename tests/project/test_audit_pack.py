"""Whole builds, their reports, and auditing them. All data here is simulated."""

import json
import math
import os
import re
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pypdf
import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

import plainsvm
from plainsvm.codegen.build import build as build_program
from plainsvm.project import build as building
from plainsvm.project import pack
from plainsvm.project.evidence import describe_model
from plainsvm.project.simulation import as_csv, simulate
from plainsvm.provenance import read_provenance
from plainsvm.validation.evidence import Evidence
from plainsvm.validation.report import about_model, rendering
from plainsvm.validation.report.blocks import Figure
from plainsvm.validation.report.document import SECTIONS
from plainsvm.validation.report.performance.alarm import alarm
from plainsvm.validation.report.sbom import bill_of_materials
from plainsvm.validation.report.worked_example import work_example
from plainsvm.validation.verify.result import Check
from support import tool
from support.packs import edit
from support.random_models import varied_model

MARKUP = ("<script>alert(1)</script>", "<b>&amp; $\\frac{1}$ {{7*7}}")


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.parts = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(self.parts)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.parts.append(data)


def evidence_of(folder):
    return Evidence.model_validate_json((folder / "evidence.json").read_bytes())


def pdf_pages(folder):
    return [" ".join(page.extract_text().split()) for page in pypdf.PdfReader(folder / "report.pdf").pages]


def first_page_of(folder):
    return " ".join(pypdf.PdfReader(folder / "report.pdf").pages[0].extract_text().split())


def write_table(path, header, rows):
    path.write_text("\n".join("\t".join(map(str, row)) for row in (header, *rows)) + "\n", encoding="utf-8")


def outcomes(result):
    return {check.name: check.outcome for check in result.checks}


@pytest.fixture
def copy(demo, tmp_path):
    return shutil.copytree(demo, tmp_path / "copy")


def test_the_demo_passes_flags_its_bad_run_and_is_audited(cli, demo):
    evidence = evidence_of(demo)
    assert evidence.verdict == "PASS" and evidence.model.training_rows == 0
    assert [run.run for run in evidence.performance.evaluation.flagged_runs] == [19]
    evaluated = cli("evaluate", demo / "model.json", demo / "test.csv", "--arithmetic", "float32", "--json")
    assert json.loads(evaluated.out) == evidence.performance.evaluation.model_dump(mode="json")
    audited = cli("audit", demo, "--json")
    assert audited.status == 0 and {check["outcome"] for check in json.loads(audited.out)["checks"]} == {"passed"}


def test_the_report_is_whole_and_self_contained(demo):
    page, pages = Page(demo / "report.html"), pdf_pages(demo)
    assert "script" not in page.tags and all(link.startswith(("#", "data:image/png")) for link in page.links)
    assert not re.search(r"url\(|@import", page.text)
    accuracy = f"{evidence_of(demo).performance.evaluation.accuracy:.2%}"
    assert all(words in pages[0] for words in ("PASS", "SIMULATED", accuracy, f"Page 1 of {len(pages)}"))
    for text in (page.text, " ".join(pages)):
        assert all(title in text for title, *_ in SECTIONS)
        assert re.search(r"Manufacturer:\s+not provided", text) and "blood_status_t blood_predict(" in text


def test_the_bill_of_materials_is_cyclonedx(demo):
    text = (demo / "sbom.cdx.json").read_text()
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(text) is None
    (model,) = (part for part in json.loads(text)["components"] if part["type"] == "machine-learning-model")
    assert model["hashes"][0]["content"] == pack.file_sha256(demo / "model.json")


def test_the_bill_of_materials_has_the_minimum_elements_and_no_dependencies(demo):
    evidence = evidence_of(demo)
    for maker, supplier in (("", "NOASSERTION"), ("Example & Co", "Example & Co")):
        text = bill_of_materials(evidence.replace(statements=evidence.statements.replace(manufacturer=maker)))
        assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(text.decode()) is None
        bill = json.loads(text)
        about = bill["metadata"]
        assert about["timestamp"] == f"{evidence.date}T00:00:00Z" and about["authors"] == [{"name": supplier}]
        parts = {part["name"]: part for part in bill["components"]}
        assert about["component"]["supplier"] == parts["blood.c"]["supplier"] == {"name": supplier}
        assert all(part["supplier"]["name"] and part["version"] for part in parts.values())
        assert {"ref": "blood.c", "dependsOn": []} in bill["dependencies"]
        assert "blood.c" in bill["compositions"][0]["dependencies"]


@pytest.mark.usefixtures("quick_verification")
def test_the_keys_for_the_code_and_a_fixed_date_reach_the_pack(tmp_path, monkeypatch):
    rows = "".join(f"{x},{'ab'[x > 40]}\n" for x in np.random.default_rng(0).integers(0, 100, 100).tolist())
    (tmp_path / "test.csv").write_text("x,class\n" + rows)
    for name in ("x", "y"):
        data = plainsvm.read_data(tmp_path / "test.csv")
        model = plainsvm.train(replace(data, feature_names=(name,)), plainsvm.Settings(kernel="linear"))
        model.save(tmp_path / f"{name}.json")
    project = 'name = "m"\nmodel = "x.json"\n[data]\ntest = "test.csv"\naccept_overlap = "a test"\n[code]\n'
    project += 'arithmetic = "fixed"\ntargets = []\nprove = false\nexhaustive = true\nshortcut = 32\n'
    (tmp_path / "p.toml").write_text(project + "new_interface = true")
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "yesterday")
    with pytest.raises(plainsvm.InputError, match="SOURCE_DATE_EPOCH is 'yesterday'"):
        plainsvm.build(tmp_path / "p.toml", tmp_path / "pack")
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1000000000")
    monkeypatch.setattr(rendering, "render_report", lambda _: (b"", b""))  # slow, and tested above
    evidence = plainsvm.build(tmp_path / "p.toml", tmp_path / "pack")
    assert evidence.date == "2001-09-09" and "2001-09-09T00" in (tmp_path / "pack" / pack.SBOM).read_text()
    assert evidence.verification.exhaustive.inputs >= 100 and "m_classify(" in (tmp_path / "pack/m.h").read_text()

    (tmp_path / "test.csv").write_text("y,class\n" + rows)
    (tmp_path / "p.toml").write_text(project := project.replace("x.json", "y.json"))
    with pytest.raises(plainsvm.InputError, match="new_interface = true"):
        plainsvm.build(tmp_path / "p.toml", tmp_path / "pack")
    (tmp_path / "p.toml").write_text(project + "new_interface = true")
    plainsvm.build(tmp_path / "p.toml", tmp_path / "pack")
    assert "M_FEATURE_Y" in (tmp_path / "pack/m.h").read_text()


def odd_variants(value):
    """The value with one of its parts, at any depth, replaced or left out."""
    yield from (None, "<odd>", -1e300, [], {}, [None])
    if isinstance(value, dict):
        for key in value:
            yield {other: inner for other, inner in value.items() if other != key}
            yield from (value | {key: odd} for odd in odd_variants(value[key]))
    elif isinstance(value, list) and value:
        yield from ([odd, *value[1:]] for odd in odd_variants(value[0]))


def test_no_provenance_breaks_the_report(demo):
    model, evidence = plainsvm.load(demo / "model.json"), evidence_of(demo)
    assert evidence.model.provenance.tuning and not evidence.model.provenance.unreadable
    grids = set()
    for key in ("solver", "tuning", "calibration", "compaction", "alarm"):
        for odd in odd_variants(model.provenance.get(key)):
            record = read_provenance({key: odd})
            changed = evidence.model_copy(update={"model": evidence.model.model_copy(update={"provenance": record})})
            blocks = [*about_model.model(changed), *(alarm(changed) if key == "alarm" else ())]
            assert odd is None or getattr(record, key) is not None or record.unreadable == [key]
            if record.tuning and (grid := repr(record.tuning.grid)) not in grids:
                grids.add(grid)
                assert all(block.draw().axes for block in blocks if isinstance(block, Figure))


@pytest.mark.usefixtures("quick_verification")
def test_a_failed_verification_of_a_given_model_fails_the_pack_and_quotes_no_row(cli, demo, tmp_path):
    odd = {"settings": 3, "solver": {"duality_gap": "small"}, "tuning": [1], "compaction": True, "alarm": "x"}
    plainsvm.load(demo / "model.json").replace(provenance=odd).save(tmp_path / "m.json")
    (tmp_path / "test.csv").write_text(as_csv(simulate(1, 200)))
    (tmp_path / "p.toml").write_text(
        'name = "m"\nmodel = "m.json"\n[data]\ntest = "test.csv"\n[code]\ncc = "bundled -ffast-math"'
    )
    folder = tmp_path / "pack"
    folder.mkdir()
    (folder / pack.ATTRIBUTES).write_text("mine")
    assert cli("build", tmp_path / "p.toml", "-o", folder).status == 1
    evidence, text = evidence_of(folder), Page(folder / "report.html").text
    assert evidence.verdict == "FAIL" and "The generated code is not verified" in first_page_of(folder)
    assert "alarm, compaction, solver, tuning." in text and "must be taken for rows" in text
    assert (folder / pack.ATTRIBUTES).read_text() == "mine"

    row = Check(name="a", outcome="failed", detail=f"first {[1.5, -2e-07, math.nan]}; {[3]}: scores[1] is 2")
    (kept,) = building._without_rows(evidence.verification.replace(checks=[row])).checks
    assert re.findall(r"\S*\d\S*", kept.detail) == ["scores[1]", "2"]


@pytest.mark.parametrize("collapsed", [False, True])
def test_a_linear_model_is_said_to_hold_no_rows_only_if_it_holds_weights(collapsed):
    from sklearn.svm import SVC, LinearSVC

    x = np.random.default_rng(0).normal(size=(40, 2))
    model = plainsvm.from_sklearn((LinearSVC() if collapsed else SVC(kernel="linear")).fit(x, x[:, 0] > 0), x)
    holds_rows = np.isin(model.expansions[0].centres, x).any()
    assert describe_model(model, "imported", None).training_rows == (None if holds_rows else 0)


def test_bad_input_is_refused_before_any_work(cli, copy, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "report.html").write_text("mine")
    project = copy / "project.toml"
    for folder, message in (
        (tmp_path / "mine", "not written by plainsvm"),
        (copy, "its own input"),
        (project, "no folder"),
    ):
        outcome = cli("build", project, "-o", folder)
        assert outcome.status == 2 and message in outcome.err and "Training" not in outcome.err
    edit(project, '"*" = 0.75', "E = 0.75")
    outcome = cli("build", project, "-o", tmp_path / "new")
    assert outcome.status == 2 and "criteria.min_recall names 'E'" in outcome.err and "Training" not in outcome.err
    assert not (tmp_path / "new").exists() and cli("audit", tmp_path / "mine").status == 2


LEAKY = """
name = "leaky"
previous = "old.json"
[data]
train = "train.tsv"
test = "test.tsv"
run = "run"
subgroups = "site"
{}
[train]
cost = 3
[code]
targets = "host"
prove = false
[criteria]
min_accuracy = {}
[statements]
intended_use = "</style><h1>Markup stays text"
"""


@pytest.mark.usefixtures("quick_verification")
def test_a_failing_study_of_two_classes_with_shared_runs(cli, tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(600, 2)) + 1.5 * (np.arange(600) % 2)[:, None] + 30).round(6)
    rows = [(i // 150, *x[i], MARKUP[i % 2], "ns"[i // 450]) for i in range(600)]
    for name, part in (("train", rows[:400]), ("test", rows[380:])):
        write_table(tmp_path / f"{name}.tsv", ("run", "a", "b", "class", "site"), part)
    training = plainsvm.read_data(tmp_path / "train.tsv", features="a")
    plainsvm.train(training, plainsvm.Settings(kernel="linear")).save(tmp_path / "old.json")
    project, folder = tmp_path / "project.toml", tmp_path / "pack"
    project.write_text(LEAKY.format("", 0.99))

    outcome = cli("build", project, "-o", folder)
    evidence, page, first_page = evidence_of(folder), Page(folder / "report.html"), first_page_of(folder)
    assert outcome.status == 1 and evidence.verdict == "FAIL" and "report.html" in outcome.out
    held = f"hold {evidence.model.n_vectors} rows of the training data"
    assert all(words in first_page for words in ("FAIL", "share 1 run (2)", "of 20 test rows", held))
    assert all(name in page.text for name in (*MARKUP, "</style><h1>")) and "script" not in page.tags
    printed = " ".join(pdf_pages(folder))
    assert all(name in printed for name in MARKUP)
    assert [(group.value, group.correct.total) for group in evidence.performance.subgroups] == [("n", 70), ("s", 150)]
    assert evidence.changes.comparison.changed_rows and evidence.changes.criteria_before[0].outcome == "failed"

    written = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    everything = b"".join(written.values())
    assert str(tmp_path).encode() not in everything
    for value in x[400:, 0]:
        assert not re.search(rb"\b%b\b" % re.escape(repr(float(value)).encode()), everything)
        assert b"%08x" % np.float32(value).view(np.uint32) not in everything.lower()

    project.write_text(LEAKY.format('accept_overlap = "It is a test."', 0.5))
    assert cli("build", project, "-o", folder).status == 0
    assert "The manufacturer: It is a test." in first_page_of(folder)
    changed = {path.name for path, content in written.items() if path.read_bytes() != content}
    assert changed == {"project.toml", "evidence.json", "report.html", "report.pdf", "SHA256SUMS"}

    monkeypatch.setattr("plainsvm.project.audit.report._made_again", lambda *_: ())  # slow, and tested with the demo
    renamed = shutil.copy(tmp_path / "test.tsv", tmp_path / "renamed.tsv")
    found = outcomes(plainsvm.audit(folder, renamed))
    assert (found["figures"], found["overlap of data"]) == ("passed", "not run")
    outcome = cli("audit", folder, tmp_path / "old.json")
    assert outcome.status == 1 and "old.json is none of the data files" in outcome.err


@pytest.mark.usefixtures("quick_verification")
def test_code_without_run_functions_is_not_reported_to_flag_a_run(demo, tmp_path):
    (tmp_path / "test.csv").write_text(as_csv(simulate(2, 200, bad_runs=[2])))
    shutil.copy(demo / "model.json", tmp_path)
    model = plainsvm.load(tmp_path / "model.json")
    assert plainsvm.evaluate(model, plainsvm.read_data(tmp_path / "test.csv", model)).flagged_runs
    (tmp_path / "p.toml").write_text(
        'name = "m"\nmodel = "model.json"\n[data]\ntest = "test.csv"\nrun = "run"\n'
        '[code]\ntargets = []\nwithout = ["runs"]\nprove = false'
    )
    evidence = plainsvm.build(tmp_path / "p.toml", tmp_path / "pack")
    assert not evidence.model.has_alarm and not evidence.performance.evaluation.flagged_runs


def test_an_imported_model_without_criteria_or_cppcheck_is_not_called_a_pass(cli, tmp_path, monkeypatch):
    import skops.io
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    data = simulate(2, 150)
    labels = np.array(data.truth.values)[data.truth.codes]
    source = make_pipeline(StandardScaler(), SVC()).fit(data.x[:150], labels[:150])
    skops.io.dump(source, tmp_path / "m.skops")
    (tmp_path / "test.csv").write_text(as_csv(data.take(np.arange(150, 300))))
    (tmp_path / "p.toml").write_text(
        'name = "m"\n[data]\ntest = "test.csv"\n[code]\ntargets = []\narithmetic = "float64"\n'
        '[import]\nfile = "m.skops"\nranges = { x1 = [0, 65535], x2 = [0, 65535] }'
    )
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name: None if name == "cppcheck" else which(name))
    assert cli("build", tmp_path / "p.toml", "-o", tmp_path / "pack").status == 0
    assert evidence_of(tmp_path / "pack").performance.evaluation.accuracy == source.score(data.x[150:], labels[150:])
    first_page = first_page_of(tmp_path / "pack")
    expected = ("NOT JUDGED", "MISRA C:2012 (not run)", "ndependent test data (not run)", "support vectors", "unknown")
    assert all(words in first_page for words in expected) and "PASS" not in first_page


@pytest.mark.usefixtures("quick_verification")
def test_26_classes_and_57_features_fit_on_the_page(cli, tmp_path):
    rng = np.random.default_rng(0)
    centres, codes = rng.normal(size=(26, 57)), np.arange(624) % 26
    rows = [
        (i // 52, *(centres[k] + rng.normal(size=57)).round(3), f"a class with a long name {k}")
        for i, k in enumerate(codes)
    ]
    write_table(tmp_path / "wide.tsv", ("run", *(f"measurement_number_{j}" for j in range(57)), "class"), rows)
    project, folder = tmp_path / "project.toml", tmp_path / "pack"
    assert cli("init", tmp_path / "wide.tsv", "-o", project).status == 0
    edit(project, "tune = true", "runs = { alarm = false }")
    edit(project, '"host", "cortex-m4f"', '"host"')
    edit(project, "# prove = true", "prove = false")
    assert cli("build", project, "-o", folder).status == 0

    boxes = subprocess.run(
        [tool("pdftotext"), "-bbox", folder / "report.pdf", "-"], capture_output=True, check=True
    ).stdout
    assert max(map(float, re.findall(rb'xMax="([\d.]+)"', boxes))) < 595.3 - 50  # A4, less the margin
    probe = "<script>document.title = [...document.querySelectorAll('html, .table, pre, td')]"
    probe += ".filter(e => e.scrollWidth > e.clientWidth + 1).length + ' overflow'</script>"
    html = re.sub(r"<meta http-equiv[^>]*>", "", (folder / "report.html").read_text(encoding="utf-8"))
    (tmp_path / "probe.html").write_text(html + probe, encoding="utf-8")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
    flags += " --disable-component-update --window-size=800,600 --dump-dom"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [
        tool("chromium"),
        *flags.split(),
        f"--user-data-dir={tmp_path / 'profile'}",
        (tmp_path / "probe.html").as_uri(),
    ]
    assert b"<title>0 overflow</title>" in subprocess.run(command, capture_output=True, timeout=300).stdout


@pytest.mark.parametrize("seed", range(16))
def test_the_worked_example_can_be_followed_on_a_calculator(seed):
    model, rows = varied_model(seed)
    program = build_program(model, "float64")
    example = work_example(program, rows)
    assert example.x not in rows.tolist()
    assert example.scaled == pytest.approx(
        ((example.x - model.transform.scaling.offsets) * model.transform.scaling.scales).tolist()
    )
    assert example.terms[0].argument == pytest.approx(sum(coordinate.part for coordinate in example.coordinates))
    for term in example.terms:
        kernel, a = model.expansions[term.expansion].kernel, term.argument
        by_hand = {
            "linear": a,
            "rbf": math.exp(-kernel.gamma * abs(a)),
            "poly": (kernel.gamma * a + kernel.coef0) ** kernel.degree,
            "sigmoid": math.tanh(kernel.gamma * a + kernel.coef0),
        }
        assert term.product == pytest.approx(term.coefficient * by_hand[kernel.kind])
    total = example.intercept + example.other_sum + sum(term.product for term in example.terms)
    assert total == pytest.approx(example.scores[example.score].by_code, abs=1e-9)
    assert example.label == (None if (label := plainsvm.predict(model, [example.x]).labels[0]) is None else str(label))


@pytest.mark.parametrize(
    "settings",
    [
        {"kernel": "linear", "costs": [1, 10], "min_recall": {"A": 0.5}},
        {"kernel": "poly", "costs": [1], "gammas": [0.5], "degrees": [2, 3], "probabilities": True},
        {"objective": "logistic", "kernel": "linear"},
        {"specialists": [{"classes": ["C", "D"], "cost": 3}]},
    ],
)
def test_the_report_can_read_what_training_records(settings):
    stored = plainsvm.train(simulate(3, 200), plainsvm.Settings(**settings, runs={"alarm": False})).provenance
    read = read_provenance(stored)
    assert read.solver and not read.unreadable and bool(read.tuning) == ("costs" in settings)
