"""The Python examples of the README and docs/python.md, as they are written, on a few small scenes."""

import re

import pytest

from tests.support import ROOT
from yolov3.data.shapes import write_shapes

SHRUNK = {
    "image_size=320": "image_size=32",
    '"@shapes", image_size=160': '"BCCD", image_size=32',
    "max_epochs=3": "max_epochs=1, enable_progress_bar=False, accelerator='cpu'",
    "(class_names=data.class_names)": "(class_names=data.class_names, backbone=Darknet(width=0.06, depth=0.1))",
    '"data.test=test"': '"data.test=test", "trainer.max_steps=1", "data.image_size=32", "logger=csv"',
}


@pytest.mark.parametrize(("page", "count"), [("README.md", 1), ("docs/python.md", 3)])
def test_the_examples_run(page, count, tmp_path, monkeypatch):
    write_shapes(tmp_path / "BCCD", {"train": 4, "val": 2, "test": 2})
    monkeypatch.chdir(tmp_path)
    code = "".join(re.findall(r"^```python\n(.*?)^```$", (ROOT / page).read_text(), re.M | re.S)[:count])
    for written, smaller in SHRUNK.items():
        code = code.replace(written, smaller)
    exec(f"from yolov3.models import Darknet\n{code}", names := {})
    assert names["model"].scored.summary["loss"] > 0
