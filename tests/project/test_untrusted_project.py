"""A project file cannot itself have a pickle loaded, or a program run by `compare`."""

import pickle
import shlex

import numpy as np
import pytest
from sklearn.svm import SVC

import plainsvm
from support import random_rows, tool
from support.kinds import KINDS


@pytest.fixture
def folder(tmp_path):
    x = random_rows(1, n_rows=60)
    labels = np.array(["A", "B", "C"])[np.argsort(np.argsort(x[:, 0])) // 20]
    lines = [",".join(map(str, [*row, label])) for row, label in zip(x, labels, strict=True)]
    (tmp_path / "test.csv").write_text("\n".join(["x1,x2,x3,class", *lines]))
    (tmp_path / "svc.pkl").write_bytes(pickle.dumps(SVC().fit(x, labels)))
    return tmp_path


def test_only_the_caller_can_allow_a_pickle(cli, folder, monkeypatch):
    project = folder / "project.toml"
    project.write_text('name = "m"\ndata.test = "test.csv"\nimport = { file = "svc.pkl", allow_pickle = true }')
    refused = cli("build", project, "-o", folder / "pack")
    assert refused.status == 2
    assert "build --allow-pickle" in refused.err
    with pytest.raises(plainsvm.InputError, match="allow-pickle"):
        plainsvm.build(project, folder / "pack")

    def stop(_, model, __):
        raise plainsvm.InputError(f"imported the classes {model.classes}")

    monkeypatch.setattr("plainsvm.project.build.compacted", stop)
    project.write_text(project.read_text().replace(", allow_pickle = true", ""))
    assert "imported the classes ('A', 'B', 'C')" in cli("build", project, "-o", folder / "pack", "--allow-pickle").err


def test_compare_runs_a_compiler_only_if_it_is_asked_to(cli, folder):
    compiler, mark, model = folder / "compiler", folder / "ran", folder / "model.json"
    compiler.write_text(f'#!/bin/sh\ntouch {shlex.quote(str(mark))}\nexec {tool("arm-none-eabi-gcc")} "$@"\n')
    compiler.chmod(0o755)
    KINDS["rbf"].save(model)
    (folder / "project.toml").write_text(
        f'name = "m"\nmodel = "model.json"\ndata.test = "test.csv"\ncode.cc = "{compiler}"\ncriteria.max_flash = 9000'
    )
    command = ("compare", model, model, folder / "test.csv", "--project", folder / "project.toml")
    unasked = cli(*command)
    assert (unasked.status, mark.exists()) == (0, False)
    assert "Flash" in unasked.out
    assert "--cc" in unasked.err
    assert (cli(*command, "--cc", compiler).status, mark.exists()) == (0, True)
