"""A setting that is declared once reaches the command line, the project file and the estimator."""

import inspect
import re
from typing import Annotated

import pytest

import plainsvm
from plainsvm.cli.setting_options import CommandWithSettings, _option_for
from plainsvm.project.parsing import parse_project
from plainsvm.trainer import settings
from plainsvm.trainer.options import Group, Option

RELEASED_FLAGS = """--kernel --cost --gamma --degree --coef0 --scale --range --class-weight --feature-map --objective
--solver --hard-margin --budget --tolerance --align --no-alarm --bad-below --bad-runs --good-runs --min-rows --seed
--tune --costs --gammas --degrees --folds --split --min-accuracy --min-recall --min-pair-accuracy --class-bias
--probabilities --prior --loss --doubt-below --reject-novel --novelty-balls --specialist"""


def test_the_help_shows_each_option_in_its_group_and_the_main_ones_first(cli):
    sections = {part.partition(":")[0]: part for part in cli("train", "--help").out.split("\n\n")}
    for setting in settings.declared_settings():
        group = Group.MAIN if setting.name in CommandWithSettings.leading else setting.option.group
        assert f"\n  {setting.flag} " in sections[group]
    assert [title for title in sections if title in list(Group)] == list(Group)
    assert "--output" in sections[Group.MAIN] and "--ignore" in sections["Reading data"]
    assert set(RELEASED_FLAGS.split()) <= {setting.flag for setting in settings.declared_settings()}


def test_the_first_options_are_those_of_a_first_job(cli):
    flags = re.findall(r"^  (?:-o, )?(--[\w-]+)", cli("train", "--help").out, re.MULTILINE)
    assert flags[:6] == ["--output", "--label", "--label-from-file", "--features", "--run", "--window"]
    own, _, reading = cli("compact", "--help").out.partition("\nReading data:")
    assert "--flash" in own and "--delimiter" not in own and "--delimiter" in reading


def test_each_setting_is_a_parameter_of_the_estimator_and_a_key_of_the_project():
    parameters = inspect.signature(plainsvm.SVC).parameters
    for setting in settings.declared_settings():
        assert (setting.option.sklearn or setting.name) in parameters
        key = ".".join(filter(None, ("train", setting.table, setting.name)))
        with pytest.raises(plainsvm.InputError, match=r"cannot be|must be") as caught:
            parse_project(f'name = "m"\ndata = {{train = "a", test = "b"}}\n{key} = 2000-01-01'.encode(), "p")
        assert "no key" not in str(caught.value)
    with pytest.raises(TypeError, match="no parameter 'cots'"):
        plainsvm.SVC(cots=1)


def test_a_setting_without_an_option_or_a_reader_fails(monkeypatch):
    class Undeclared(settings.Settings):
        shrinking: bool = True

    class Unreadable(settings.Settings):
        sizes: Annotated[tuple[int, ...], Option(Group.FEATURES, "Sizes.")] = ()

    monkeypatch.setattr(settings, "Settings", Undeclared)
    with pytest.raises(TypeError, match="shrinking needs an Option"):
        settings.declared_settings()
    monkeypatch.setattr(settings, "Settings", Unreadable)
    with pytest.raises(TypeError, match="sizes needs `read`"):
        _option_for(settings.declared_settings()[-1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--folds 2.5", "--folds: '2.5' is not a whole number"),
        ("--cost much", "--cost: 'much' is not a number"),
        ("--kernel rfb", "kernel cannot be 'rfb'"),
        ("--range x1=3", "NAME=LOW:HIGH"),
    ],
)
def test_a_value_that_cannot_be_read_is_named(cli, tmp_path, options, message):
    outcome = cli("train", tmp_path / "any.csv", *options.split(), "-o", tmp_path / "model.json")
    assert outcome.status == 2 and message in outcome.err
