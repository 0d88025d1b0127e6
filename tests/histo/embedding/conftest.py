import pytest

from tests.builders.slides import section, tiny_encoder, write_slide


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return tiny_encoder(tmp_path_factory.mktemp("weights"))


@pytest.fixture(scope="session")
def flags(tiny):
    return ["--encoder", tiny["encoder"], "--weights", tiny["weights"]]


@pytest.fixture
def slides(tmp_path):
    """Three slides, with 1, 2 and 3 tiles of tissue in the second row."""
    for count, name in enumerate(("007", "b", "c"), start=1):
        write_slide(
            tmp_path / f"slides/{name}.svs", section(896, 448, (224, 224, 224 * count, 224), seed=count)
        )
    return tmp_path / "slides"
