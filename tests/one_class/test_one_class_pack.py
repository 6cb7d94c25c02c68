"""A one-class model of windows in plots, and from unlabelled samples to an audit pack."""

import re

import numpy as np
import pytest

import plainsvm
from support.normal_data import dataset, hum, write_csv

TEST = np.vstack([hum(1600, seed=1), hum(800, seed=2, noise=70), hum(800, seed=3, noise=1e6)])
LABELS = ["normal"] * 1600 + ["worn"] * 800 + ["broken"] * 800


@pytest.mark.usefixtures("quick_verification")
def test_the_report_leads_with_detection_and_false_alarms(tmp_path):
    write_csv(tmp_path / "train.csv", hum(4800))
    write_csv(tmp_path / "test.csv", TEST, LABELS)
    (tmp_path / "p.toml").write_text(
        'name = "pump"\ndata = { train = "train.csv", test = "test.csv" }\n'
        "train = { one_class = true, window = 32, hop = 32, false_alarms = 0.02 }\n"
        'code = { arithmetic = "fixed", targets = ["host"] }\ncriteria.min_recall = { anomaly = 0.99, normal = 0.9 }\n'
    )
    assert plainsvm.build(tmp_path / "p.toml", tmp_path / "pack").verdict == "PASS"
    text = re.sub(r"\s+", " ", re.sub("<[^>]+>", " ", (tmp_path / "pack" / "report.html").read_text()))
    assert "Anomalies detected 100.00% (50/50" in text and re.search(r"False alarms [\d.]+% \(\d/50", text)


def test_a_plot_counts_loud_windows_as_anomalies():
    model = plainsvm.train(dataset(hum(4800)), plainsvm.Settings(one_class=True, window=32, hop=32))
    test = dataset(TEST, LABELS)
    shown = [text.get_text() for text in plainsvm.plot(model, test, "confusion").axes[0].texts]
    assert any(re.match(r"50\b", text) for text in shown) and not any(re.match(r"25\b", text) for text in shown)
    assert plainsvm.plot(model, test).axes and plainsvm.plot(model).axes
