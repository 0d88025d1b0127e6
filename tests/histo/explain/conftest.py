import pytest

from histo.explain.run import explain_model
from histo.train import train_model
from tests.builders.explained import embed_colours, planted_section, write_leica, write_study


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("study"))


@pytest.fixture(scope="session")
def model(study, tmp_path_factory):
    out = tmp_path_factory.mktemp("model")
    return train_model(
        study.samples, features=study.features, architecture="attention", folds=4, out=out
    ).folder


@pytest.fixture(scope="session")
def explained(study, model, tmp_path_factory):
    """The output folder, and the result."""
    out = tmp_path_factory.mktemp("explained")
    return out, explain_model(model, features=study.features, slides=study.slides, out=out)


@pytest.fixture(scope="session")
def offset(model, tmp_path_factory):
    """A new patient's scan that starts at (1000, 600), with a tile planted 448 right of that and 224 down."""
    folder = tmp_path_factory.mktemp("offset")
    slide = write_leica(folder / "offset.scn", planted_section((448, 224), seed=99), (1000, 600))
    explain_model(model, features=embed_colours(slide, folder / "features"), slides=slide, out=folder / "out")
    return folder
