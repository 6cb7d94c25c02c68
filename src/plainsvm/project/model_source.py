"""The model of a project: trained, imported or given, and then compacted."""

from collections.abc import Sequence

from plainsvm.dataset import Dataset
from plainsvm.errors import InputError
from plainsvm.model import Label, Model, OneClass, load
from plainsvm.progress import notice, say
from plainsvm.project.acceptance import check_names
from plainsvm.project.definition import Import, Project
from plainsvm.project.splits import Paths, Training, read_training
from plainsvm.text import counted, some_of


def full_model(project: Project, paths: Paths, allow_pickle: bool) -> tuple[Model, Training | None]:
    """Only the training part of the data reaches it. It has no alarm that the code will lack, lest one be reported."""
    model, training = _obtained(project, paths, allow_pickle)
    if model.alarm and "runs" in project.code.without:
        from plainsvm.trainer.runs.train import without_alarm

        model = without_alarm(model, "the project leaves the run functions out of the code")
    return model, training


def _obtained(project: Project, paths: Paths, allow_pickle: bool) -> tuple[Model, Training | None]:
    if project.trains:
        from plainsvm.trainer.train import train

        settings = project.train
        if settings and isinstance(settings.compensate, str):
            settings = settings.replace(compensate=paths[settings.compensate])
        given = read_training(project, paths, project.data.features, spillover=settings.spillover if settings else None)
        classes = OneClass.classes if project.train and project.train.one_class else given.data.truth.values
        _check_names(project, given.data.feature_names, classes)
        say(f"Training on {counted(len(given.data), 'row')}, with the features {some_of(given.data.feature_names, 12)}")
        return train(given.data, settings), given
    if project.imported:
        model, training = _imported(project, project.imported, paths, allow_pickle)
    else:
        assert project.model
        model = load(paths[project.model])
        training = read_training(project, paths, model.feature_names, model) if project.data.train else None
    _check_names(project, model.feature_names, model.classes)
    return model, training


def _imported(project: Project, wanted: Import, paths: Paths, allow_pickle: bool) -> tuple[Model, Training | None]:
    from plainsvm.trainer.importers.importing import finish
    from plainsvm.trainer.importers.reading import read_source

    say(f"Importing {wanted.file}")
    if wanted.allow_pickle and not allow_pickle:
        notice("import.allow_pickle in a project file allows nothing; only `plainsvm build --allow-pickle` does")
    scale_file = paths[wanted.scale_file] if wanted.scale_file else None
    classes = paths[wanted.classes] if isinstance(wanted.classes, str) else wanted.classes
    source = read_source(paths[wanted.file], scale_file, wanted.object, allow_pickle, classes)
    names = project.data.features
    features, one_class = names or source.feature_names, source.members[0].rule == "one_class"
    training = read_training(project, paths, features, one_class=one_class) if project.data.train else None
    if training:
        names = names and training.data.feature_names
        return finish(wanted.file, source, training.data, wanted.ranges, names, wanted.steps), training
    model = finish(wanted.file, source, None, wanted.ranges, names, wanted.steps)
    return model.replace(label_column=project.data.label or model.label_column, run_column=project.data.run), None


def _check_names(project: Project, features: Sequence[str], classes: Sequence[Label]) -> None:
    check_names(project.criteria, classes)
    for name in sorted(project.statements.units.keys() - set(features)):
        raise InputError(f"statements.units names {name!r}, which is none of the features: {some_of(features)}")


def compacted(project: Project, model: Model, training: Dataset | None) -> Model:
    if project.compact is None:
        return model
    from plainsvm.api.compact import compact

    assert training is not None
    say(f"Compacting {counted(model.n_vectors, 'vector')}")
    code, budget = project.code, project.compact.model_dump()
    if project.compact.on_chip:
        target = code.microcontrollers[0]
        budget |= {"target": target, "cc": code.command_for(target)}
    return compact(model, training, arithmetic=code.arithmetic, **budget)
