"""The notebooks, run in a real kernel with their training shrunk."""

import ast

import nbformat
import pytest
from IPython.core.error import UsageError
from IPython.core.inputtransformer2 import TransformerManager
from nbclient import NotebookClient

from tests.support import ROOT, SMALL
from yolov3.cli import notebook as magics
from yolov3.data.shapes import write_shapes

NOTEBOOKS = sorted(path.name for path in (ROOT / "notebooks").glob("*.ipynb"))
# How many outputs of each type a notebook shows, and something that it prints.
EXPECTED = {
    "1_step_by_step.ipynb": ({"image/png": 9}, "Trained in"),
    "2_your_own_data.ipynb": ({"image/png": 1, "image/jpeg": 2, "text/html": 1}, "Largest difference from PyTorch"),
    "3_reading_a_sweep.ipynb": ({"text/html": 1}, "stands out from the seeds"),
    "4_plain_trainer.ipynb": ({"image/jpeg": 1}, "ap50"),
}


def read(name):
    return nbformat.read(ROOT / "notebooks" / name, as_version=4)


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_it_is_saved_without_outputs_and_defines_nothing(name):
    for cell in (cell for cell in read(name).cells if cell.cell_type == "code"):
        assert not cell.outputs and cell.execution_count is None
        nodes = ast.walk(ast.parse(TransformerManager().transform_cell(cell.source)))
        assert not any(isinstance(node, ast.FunctionDef | ast.ClassDef | ast.Lambda) for node in nodes)


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_it_runs_and_writes_only_under_outputs(name, tmp_path, monkeypatch):
    scenes, clone = tmp_path / "my scenes (1)", tmp_path / "clone"
    write_shapes(scenes, {"train": 8, "val": 4})
    (clone / "notebooks").mkdir(parents=True)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))

    overrides = " ".join([*SMALL[1:], "trainer.max_epochs=1", "logger=csv", f"\"data.root='{scenes}'\""])
    notebook = read(name)
    (parameters,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ()))
    parameters.source += (
        f"\nOVERRIDES, DATA, SIZE, THRESHOLDS, EPOCHS = {(overrides, str(scenes), 64, [0.3, 0.7], 1)!r}"
    )
    NotebookClient(notebook, timeout=400, resources={"metadata": {"path": clone / "notebooks"}}).execute()

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    shown, printed = EXPECTED[name]
    assert {kind: sum(kind in output.get("data", ()) for output in outputs) for kind in shown} == shown
    text = "".join(output.get("text", "") for output in outputs)
    assert printed in text and "\x1b[" not in text
    assert sorted(path.name for path in clone.iterdir()) == ["notebooks", "outputs"]
    assert not any((clone / "notebooks").iterdir())


def test_a_failed_command_stops_the_notebook(capsys):
    with pytest.raises(UsageError, match="status 2"):
        magics.yolov3("trian")
    assert "Did you mean train?" in capsys.readouterr().out
