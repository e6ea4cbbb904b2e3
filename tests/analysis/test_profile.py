import json

import pytest

from tests.inference.models import colour_model


def test_a_model_of_one_layer_is_counted_at_the_size_asked_for(cli, tmp_path):
    model, weights = colour_model(tmp_path), 8 * 3 * 32 * 32
    for options, cells in ([], 4 * 4), (["--size", "64x96"], 2 * 3):
        figures = json.loads(cli("profile", model, "--json", *options).out)
        assert (figures["parameters"], figures["gflops"]) == (weights + 8, pytest.approx(2 * weights * cells / 1e9))
        assert 0 < figures["latency_ms"] < 1000
    assert "parameters  24,584\n" in cli("profile", model).out
    assert cli("profile", tmp_path / "absent.ckpt").status == 2
