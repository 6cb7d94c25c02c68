import re
import tomllib

import pytest

import plainsvm
from plainsvm.project.acceptance import judge
from plainsvm.project.definition import Limits
from plainsvm.project.parsing import parse_project
from plainsvm.project.simulation import as_csv, simulate
from plainsvm.project.splits import read_test, read_training
from plainsvm.validation import formatting
from plainsvm.validation.metrics.criteria import all_met, judged
from plainsvm.validation.metrics.statistics import proportion
from support import ROOT

VALID = 'name = "blood"\n[data]\ntrain = "a.csv"\ntest = "b.csv"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (VALID + "lable = 'y'", "no key data.lable; did you mean data.label?"),
        (VALID + "[trian]", "no key trian; did you mean train?"),
        (VALID + "[train]\nC = 1", "no key train.C; did you mean train.cost?"),
        (VALID + "[train]\nalign = true", "did you mean train.runs.align?"),
        (VALID + "[train.runs]\nalarms = true", "no key train.runs.alarms; did you mean train.runs.alarm?"),
        (VALID + "[[train.specialists]]\nclasses = ['A', 'B']\ngama = 1", "did you mean train.specialists.gamma?"),
        (VALID + "arithmetic = 'fixed'", "did you mean code.arithmetic?"),
        (VALID + "[criteria]\naccuracy = 0.9", "did you mean criteria.min_accuracy?"),
        (VALID + "[compact]\nmax-loss = 0.1", "did you mean compact.max_loss?"),
        (VALID + "[code]\nzzz = 1", "the keys there are arithmetic, targets, cc"),
        (VALID + "[criteria]\nmin_accuracy = 95", "criteria.min_accuracy cannot be 95: .*95% is written 0.95"),
        (VALID + "[criteria]\nmin_accuracy = nan", "criteria.min_accuracy cannot be nan"),
        (VALID + "[criteria]\nmin_recall = 0.9", "criteria.min_recall cannot be 0.9: it should be a table"),
        (VALID + "[code]\narithmetic = 'flaot32'", "did you mean 'float32'"),
        (VALID + "[code]\ntargets = ['m4']", "code.targets: there is no target 'm4'"),
        (VALID + "[train]\ncost = -1", "train: cost cannot be -1"),
        (VALID + "[compact]\nflash = 900\nvectors = 3", "compact: give exactly one"),
        (VALID + "[train]\n[import]\nfile = 'm'", "only one of"),
        (VALID + "[import]", "import.file is missing"),
        (VALID + "test_share = 0.2", "data: give either"),
        (VALID + "features = 'x1'", "data.features cannot be 'x1': it should be a list"),
        (VALID + "[code]\ntargets = 'host'\n[criteria]\nmax_flash = 9", "needs a microcontroller"),
        (VALID.replace("blood", "2 fast"), "name: "),
        ('name = "b"\n[data]\ntest = "b.csv"', "data.train is missing"),
        ('name = "b"\nmodel = "m.json"\n[data]\ntrain = "a.csv"\ntest_share = 0.2', "already trained"),
        ('name = "b"', "data is missing"),
        ("name = ", r"not valid TOML: .*(line 1|end of document)"),
    ],
)
def test_an_error_names_the_key(text, message):
    with pytest.raises(plainsvm.InputError, match="^p.toml.*" + message.replace("?", r"\?")):
        parse_project(text.encode(), "p.toml")


def test_the_example_and_the_documented_project_are_valid():
    documented = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/audit-pack.md").read_text(encoding="utf-8"), re.DOTALL)
    for text in (documented[0], (ROOT / "examples/blood_study.toml").read_text(encoding="utf-8")):
        assert parse_project(text.encode(), "p.toml").criteria.min_accuracy


@pytest.fixture
def cells(tmp_path):
    path = tmp_path / 'my "data"' / "cells.csv"
    path.parent.mkdir()
    path.write_text(as_csv(simulate(8, 100)).replace("x1", "größe \\ 1"), encoding="utf-8")
    return path


def test_init_finds_the_runs_and_holds_out_whole_ones(cli, cells, tmp_path):
    file = tmp_path / "study" / "project.toml"
    assert cli("init", cells, "-o", file).status == 0
    project = parse_project(file.read_bytes(), "p.toml")
    assert (project.data.run, project.data.features) == ("run", ("größe \\ 1", "x2"))
    assert project.criteria.limit_losses
    paths = {name: file.parent / name for name in project.files}
    training = read_training(project, paths, project.data.features)
    model = plainsvm.train(training.data, plainsvm.Settings(runs={"alarm": False}))
    test, _ = read_test(project, paths, model, training.held_out)
    assert (len(training.data), len(test)) == (600, 200)
    assert not set(training.data.runs.codes) & set(test.runs.codes)


def test_every_key_that_init_shows_in_a_comment_is_valid(cli, cells, tmp_path):
    file = tmp_path / "project.toml"
    cli("init", cells, "--test", cells, "-o", file)
    text = re.sub(r"^# (?!flash|vectors)(\w+ = |\[)", r"\1", file.read_text(encoding="utf-8"), flags=re.MULTILINE)
    assert len(tomllib.loads(text)["criteria"]) > 5
    assert parse_project(text.encode(), "p.toml").compact.max_loss == 0.1


def test_init_overwrites_nothing(cli, cells):
    before = cells.read_bytes()
    assert cli("init", cells, "-o", cells).status == 2
    assert cells.read_bytes() == before


def test_a_criterion_is_judged_on_the_value_or_on_the_whole_interval():
    found = proportion([96], [100])
    assert judged("", "at least", 0.96, found).outcome == "passed"
    assert judged("", "at least", 0.95, found, on_interval=True).outcome == "failed"
    assert judged("", "at most", 0.97, found).outcome == "passed"
    assert judged("", "at most", 0.97, found, on_interval=True).outcome == "failed"
    missed = judged("", "at least", 0.95, 0.949999)
    assert (missed.outcome, formatting.observed(missed)) == ("failed", "94.9999%")


def test_a_criterion_that_cannot_be_measured_is_not_met():
    model = plainsvm.load(ROOT / "generated" / "blood.model.json").classifier
    data = simulate(1, 300)
    evaluation = plainsvm.evaluate(model, data.take(data.truth.codes != 3))
    limits = Limits(
        min_recall={"D": 0},
        min_pair_accuracy={"C,D": 0},
        min_unflagged_accuracy=0,
        max_flagged_runs=1,
        max_fraction_bias={"A": 1},
        max_flash=10**6,
    )
    criteria = judge(limits, evaluation, {"cortex-m4f": None})
    assert [criterion.outcome for criterion in criteria] == ["not run"] * 6
    assert not all_met(criteria[:1])
