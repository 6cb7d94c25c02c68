"""FCS files, and the types of R that are no plain numbers."""

import json
import subprocess

import flowio
import numpy as np
import pytest

from plainsvm import InputError, load, read_data, train
from plainsvm.tables.formats.fcs import read_spillover
from support import ROOT, random_model, shared, tool

EVENTS = np.array([(0, 1234, 2.5), (512, 70_000, -1.0), (0x8100, 7, 0.25)], dtype="<u2,<u4,<f4")
CHANNELS = {"P1N": "FL1-H", "P1S": "CD3", "P1B": 16, "P1R": 1024, "P1E": "4,0", "P1DATATYPE": "I"}
CHANNELS |= {"P2N": "FSC", "P2B": 32, "P2R": 1 << 20, "P2E": "0,0", "P2G": 2, "P2DATATYPE": "I"}
CHANNELS |= {"P3N": "FL2-A", "P3B": 32, "P3R": 1024, "P3E": "0,0"}


def write_fcs(path, **changes):
    first, last = 1000, 999 + EVENTS.nbytes
    keywords = {"BYTEORD": "1,2,3,4", "DATATYPE": "F", "PAR": 3, "TOT": 3, "BEGINDATA": first, "ENDDATA": last}
    text = "/" + "".join(f"${key}/{value}/" for key, value in (keywords | CHANNELS | changes).items())
    header = "FCS3.2    " + "".join(f"{offset:8}" for offset in (58, 57 + len(text), first, last, 0, 0))
    path.write_bytes((header + text).encode().ljust(first) + EVENTS.tobytes())
    return path


def test_each_channel_has_its_type_and_its_scale(tmp_path):
    path = write_fcs(tmp_path / "a.fcs")
    np.testing.assert_allclose(read_data(path, labelled=False).x, [[1, 617, 2.5], [100, 35_000, -1], [10, 3.5, 0.25]])
    stored = read_data(path, labelled=False, fcs_values="stored")
    assert stored.x.tolist() == [[0, 1234, 2.5], [512, 70_000, -1], [256, 7, 0.25]]
    with pytest.raises(InputError, match="channel 3 as type 'A'"):
        read_data(write_fcs(path, P3DATATYPE="A"), labelled=False)


def test_a_channel_can_be_named_by_its_stain(tmp_path):
    path = write_fcs(tmp_path / "a.fcs")
    data = read_data(path, features="cd3,FSC", labelled=False)
    assert data.feature_names == ("CD3", "FSC") and data.x[1].tolist() == [100, 35_000]
    model = random_model(0, n_features=1)
    assert read_data(path, model.replace(inputs=[model.inputs[0].replace(name="CD3")]), labelled=False).x.shape == (
        3,
        1,
    )


def test_files_of_five_instruments():
    expected = json.loads(shared("fcs/expected.json").read_text())
    assert len(expected) == 5
    for name, stored in expected.items():
        path, options = shared(f"fcs/{name}"), {"features": stored["channels"], "labelled": False}
        data = read_data(path, fcs_values="stored", **options)
        assert len(data) == stored["events"]
        assert (data.x[0].tolist(), data.x[-1].tolist()) == (stored["first_event"], stored["last_event"])
        np.testing.assert_allclose(data.x.sum(axis=0), stored["column_sums"], rtol=1e-12)
        if name != "macsquant_3.1.fcs":  # FlowIO warns of its offset
            np.testing.assert_allclose(read_data(path, **options).x, flowio.FlowData(path).as_array(), rtol=1e-12)


@pytest.mark.parametrize("keyword", ["SPILLOVER", "SPILL", "COMP"])
def test_the_spillover_matrix(keyword, tmp_path):
    found = read_spillover(write_fcs(tmp_path / "a.fcs", **{keyword: "2,FL2-A,FL1-H,1,0.25,0.5,1"}))
    assert (found.channels, found.aliases) == (("FL2-A", "FL1-H"), ("", "CD3"))
    assert found.matrix == ((1, 0.25), (0.5, 1))
    for changes in ({}, {"COMP": "3,0,-12,0,-3,0,0,0,0,0"}):
        with pytest.raises(InputError, match="no spillover matrix"):
            read_spillover(write_fcs(tmp_path / "a.fcs", **changes))


def test_large_integers_and_functions_of_r(tmp_path):
    script = """
        halves <- writeBin(c(1234L, 0L, -5L, -1L, 0L, NA), raw(), endian = 'little')
        bits <- readBin(halves, 'double', 3, endian = 'little')
        d <- data.frame(a = c(0.5, 1, 2), class = c('A', 'B', 'A'))
        d$n <- structure(bits, class = 'integer64')
        f <- function(x, ...) x + 1; g <- compiler::cmpfun(function(y) for (i in y) f(i))
        e <- new.env(); s <- stats::sd
        save(f, d, g, e, s, file = 'a.rda')"""
    subprocess.run([tool("Rscript"), "-e", script], cwd=tmp_path, check=True)
    assert read_data(tmp_path / "a.rda", drop_incomplete=True).x.tolist() == [[0.5, 1234], [1, -5]]


def test_a_model_gets_the_values_that_it_was_trained_on(tmp_path):
    path = write_fcs(tmp_path / "a.fcs")
    scale, stored = (read_data(path, label="FL2-A", fcs_values=values) for values in (None, "stored"))
    for data in (scale, stored):
        train(data).save(tmp_path / "m.json")
        assert read_data(path, load(tmp_path / "m.json")).x.tolist() == data.x.tolist()
    released = load(ROOT / "tests/released/0.1.0/models/rbf.json")
    channels = ["FL1-H", "FSC", "FL2-A"][: len(released.inputs)]
    assert read_data(path, released, features=channels, labelled=False).x[:, :2].tolist() == stored.x.tolist()
