"""A project whose data is a folder with a subfolder for each class."""

import numpy as np

from plainsvm.project.parsing import parse_project
from plainsvm.project.splits import files_in_folders, read_training, with_folders_opened


def test_a_folder_of_classes_is_opened_into_files(tmp_path, cli):
    rng = np.random.default_rng(0)
    for name in ("dry/1", "dry/2", "dry/3", "dry/4", "wet/1", "wet/2", "wet/3", "wet/4"):
        (tmp_path / "logs" / name).parent.mkdir(parents=True, exist_ok=True)
        rows = [f"{a:.3f}:{b:.3f}" for a, b in rng.normal(6 * name.startswith("wet"), 1, (12, 2))]
        (tmp_path / "logs" / name).write_text("\n".join(["rate:100", *rows[:5], "Battery low", *rows[5:]]))
    project, options = tmp_path / "p.toml", ["--label-from-file", "--delimiter", ":", "--skip-rows", 1]
    assert cli("init", tmp_path / "logs", *options, "--skip-bad-lines", "-o", project).status == 0
    definition = parse_project(project.read_bytes(), "p.toml")
    definition = with_folders_opened(definition, files_in_folders(definition, tmp_path))
    assert definition.files[:2] == ["logs/dry/1", "logs/dry/2"]
    training = read_training(definition, {name: tmp_path / name for name in definition.files}, None)
    assert (len(training.data), len(training.held_out), training.data.labels.values) == (72, 24, ("dry", "wet"))
    assert training.data.runs.values[0] == "dry/1"  # an audit in another place must find the same names
