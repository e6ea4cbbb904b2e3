"""The precision and recall on a run's page are what `predict` gives."""

import json
import re

import numpy as np
import pytorch_lightning as pl
import torch
from PIL import Image

from tests.inference.models import COLOURS, colour_model
from tests.support import read_rows
from yolov3.runs import RunFolder

CELL, CELLS = 32, 4


class Spoil(pl.Callback):
    """Makes the last epoch far worse than the first."""

    def on_train_epoch_start(self, trainer, module):
        if trainer.current_epoch:
            with torch.no_grad():
                for weight in module.parameters():
                    weight.copy_(weight.flip(0))


def murky_scenes(root):
    """Cells of impure colours, for which the colour model is unsure and often names two classes. Some lack a label."""
    rng, labelled = np.random.default_rng(0), set()
    for split, number in ((split, number) for split in ("train", "val") for number in range(6)):
        cells = (255 * rng.dirichlet([0.6] * 3, (CELLS, CELLS)) * rng.uniform(1, 1.4, (CELLS, CELLS, 1))).clip(0, 255)
        lines = []
        for row, column in np.argwhere(rng.random((CELLS, CELLS)) < 0.8).tolist():
            label = cells[row, column].argmax()
            lines.append(f"{label} {(column + 0.5) / CELLS} {(row + 0.5) / CELLS} {1 / CELLS} {1 / CELLS}")
            labelled |= {(f"{number}.png", COLOURS[label], column, row)} if split == "val" else set()
        for kind in "images", "labels":
            (root / kind / split).mkdir(parents=True, exist_ok=True)
        Image.fromarray(cells.astype(np.uint8).repeat(CELL, 0).repeat(CELL, 1)).save(
            root / f"images/{split}/{number}.png"
        )
        (root / f"labels/{split}/{number}.txt").write_text("\n".join(lines))
    (root / "classes.txt").write_text("\n".join(COLOURS))
    return labelled


def test_predict_gives_the_precision_and_recall_that_the_page_promises(cli, tmp_path):
    data, run = tmp_path / "data", RunFolder(tmp_path / "run")
    labelled = murky_scenes(data)
    outcome = cli(
        *("train", f"data.root={data}", f"weights={colour_model(tmp_path)}", f"output_dir={run.path}", "logger=csv"),
        *("data.image_size=128", "data.workers=0", "trainer.max_epochs=2", "trainer.accelerator=cpu"),
        *("loss=darknet", "optimizer.lr=1e-9", "ema_decay=null", f"+callbacks.spoil._target_={__name__}.Spoil"),
    )
    assert outcome.status == 0, outcome.err
    summary, page = run.read_summary(), run.report.read_text(encoding="utf-8")
    assert summary["best/ap"] > summary["val/ap"] + 0.3
    conf, precision, recall = re.search(
        r"--conf ([\d.]+).*?precision\s+([\d.]+) and recall ([\d.]+)", page, re.S
    ).groups()

    def predicted(*options):
        results = json.loads(cli("predict", run.path, data / "images/val", "--conf", conf, "--json", *options).out)
        return [
            (result["source"][-5:], box["class"], round(box["xyxy"][0] / CELL), round(box["xyxy"][1] / CELL))
            for result in results
            for box in result["detections"]
        ]

    boxes = predicted()
    hits = len(labelled & set(boxes))
    assert (f"{hits / len(boxes):.3f}", f"{hits / len(labelled):.3f}") == (precision, recall)
    assert len(read_rows(run.path / "mistakes.csv")) == len(boxes) + len(labelled) - 2 * hits
    assert len(predicted("--multi-label")) > len(boxes) > hits  # so the scored boxes would have told another story
