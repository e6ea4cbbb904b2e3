import pytest

from tests.inference.models import colour_model


@pytest.fixture
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def model(tmp_path):
    return colour_model(tmp_path)
