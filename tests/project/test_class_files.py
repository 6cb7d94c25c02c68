"""A project whose data is a folder with a subfolder for each class."""

import numpy as np

import plainsvm


def test_a_folder_of_classes_from_init_to_audit(tmp_path, cli):
    rng = np.random.default_rng(0)
    for name in ("dry/1", "dry/2", "dry/3", "dry/4", "wet/1", "wet/2", "wet/3", "wet/4"):
        (tmp_path / "logs" / name).parent.mkdir(parents=True, exist_ok=True)
        rows = [f"{a:.3f}:{b:.3f}" for a, b in rng.normal(6 * name.startswith("wet"), 1, (12, 2))]
        (tmp_path / "logs" / name).write_text("\n".join(["rate:100", *rows[:5], "Battery low", *rows[5:]]))
    project, options = tmp_path / "p.toml", ["--label-from-file", "--delimiter", ":", "--skip-rows", 1]
    assert cli("init", tmp_path / "logs", *options, "--skip-bad-lines", "-o", project).status == 0
    text = project.read_text().replace("tune = true", "").replace("[data]", "[data]\ninclude = true")
    project.write_text(text[: text.index("[code]")] + '[code]\ntargets = ["host"]\n')
    evidence = plainsvm.build(project, tmp_path / "pack")
    assert len(evidence.data.training_files) == 8
    assert plainsvm.load(tmp_path / "pack/model.json").classes == ("dry", "wet")
    outcome = cli("audit", tmp_path / "pack")
    assert outcome.status == 0 and "the same, from 24 test rows" in outcome.out
