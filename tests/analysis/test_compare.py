import csv
import json
import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt
from markupsafe import escape

from tests.analysis.folders import write_run, write_sweep
from tests.support import settings_for

ODD = "[a]*_b_ & 5% #1 $x^2$ {~} \\input <i>|`c` -- x"


def trained(folder, seed, ap, **config):
    summary = {"val/ap": ap, "val/ap50": ap + 0.1, "parameters": 2_500_000, "gflops": 1.5}
    config = {"seed": seed, "output_dir": str(folder), "logger": {"id": folder.name}} | config
    return write_run(folder, pictures=False, summary=summary, config=config).path


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    results = [("plain", 0, 0.2), ("plain", 1, 0.4), (ODD, 0, 0.5), (ODD, 1, 0.7)]
    return [
        trained(folder / f"run{n}", seed, ap, optimizer={"kind": kind, "lr": [1, 1.0][seed]})
        for n, (kind, seed, ap) in enumerate(results)
    ]


def test_runs_are_grouped_by_the_keys_that_differ(cli, runs):
    table = json.loads(cli("compare", *runs, runs[0], "--json").out)
    assert (table["keys"], table["warnings"]) == (["optimizer.kind"], [])
    best, other = table["settings"]
    assert (best["values"], other["seeds"], best["parameters"], best["gflops"]) == (
        {"optimizer.kind": ODD},
        2,
        2.5e6,
        1.5,
    )
    assert best["scores"]["val/ap50"] == pytest.approx({"mean": 0.7, "std": 0.02**0.5, "seeds": 2})
    assert [(check["lead"], check["verdict"]) for check in table["noise"]] == [
        (pytest.approx(0.3), "is within the noise")
    ]

    text = " ".join(cli("compare", *runs).out.split())
    assert f"1 {ODD} 0.6000 ± 0.1414 0.7000 ± 0.1414 2.50 1.50 1.5 2 finished" in text
    assert "The lead over the runner-up, 0.3000, is within the noise" in text
    rows = list(csv.DictReader(cli("compare", *runs, "--format", "csv", "--scores", "ap50").out.splitlines()))
    assert [(row["optimizer.kind"], float(row["val/ap50"]), row["jobs"]) for row in rows] == [
        (ODD, pytest.approx(0.7), "run2 run3"),
        ("plain", pytest.approx(0.4), "run0 run1"),
    ]


def test_a_narrow_terminal_breaks_no_number(cli, runs, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    text = cli("compare", *runs).out
    assert (text.count("rank"), text.count(" ± 0.1414")) == (2, 4)


def test_markdown_keeps_text_as_text(cli, runs):
    page = (
        MarkdownIt("commonmark")
        .enable(["table", "strikethrough"])
        .render(cli("compare", *runs, "--format", "markdown").out)
    )
    assert f"<td>{escape(ODD)}</td>" in page
    assert ">0.600 ± 0.141</td>" in page


def test_latex_keeps_text_as_text(cli, runs):
    escaped = r"{[}a]{*}\_b\_ \& 5\% \#1 \$x\textasciicircum{}2\$ \{\textasciitilde{}\} \textbackslash{}input "
    row = cli("compare", *runs, "--format", "latex").out.splitlines()[5]
    assert row.startswith(escaped)
    assert row.endswith(r" -{}-{} x & 0.600 $\pm$ 0.141 & 0.700 $\pm$ 0.141 & 2.50 & 1.50 & 1.5 & 2 \\")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex on PATH")
def test_the_latex_table_compiles_alone_and_in_a_bare_document(cli, runs, tmp_path):
    tabular = cli("compare", *runs, "--format", "latex").out
    bare = "\\documentclass{article}\\begin{document}\n" + tabular + "\\end{document}\n"
    for document in bare, cli("compare", *runs, "--format", "latex", "--standalone").out:
        (tmp_path / "table.tex").write_text(document, encoding="utf-8")
        result = subprocess.run(
            ["pdflatex", "-halt-on-error", "table.tex"], cwd=tmp_path, capture_output=True, input=b""
        )
        assert result.returncode == 0, result.stdout


def test_a_swept_group_keeps_its_name_and_a_separate_run_joins_its_setting(cli, tmp_path):
    groups = {"sgd": {"lr": 0.1, "nesterov": True}, "muon": {"lr": 0.04}}
    jobs = {(name, 0): {"config": {"optimizer": group}} for name, group in groups.items()}
    sweep = write_sweep(tmp_path / "sweep", ["optimizer", "seed"], jobs | {("sgd", 1): None})
    table = json.loads(cli("compare", sweep.path, "--json").out)
    assert [(row["values"], len(row["runs"])) for row in table["settings"]] == [
        ({"optimizer": "sgd"}, 2),
        ({"optimizer": "muon"}, 1),
    ]
    assert "1 waiting" in table["warnings"][0]

    config = sweep.job("1").read_config()
    table = json.loads(cli("compare", sweep.path, trained(tmp_path / "again", 0, 0.9, **config), "--json").out)
    assert (table["keys"], table["settings"][0]["seeds"]) == (["optimizer.lr", "optimizer.nesterov"], 2)
    assert "repeat both a setting and its seed" in table["warnings"][1]


def test_separate_runs_show_a_preset_by_its_name_and_what_departs_from_it(cli, tmp_path):
    commands = [["loss=classic"], ["loss=modern"], ["loss=modern", "lambda_cls=3"]]
    configs = [settings_for(*overrides) for overrides in commands]
    del configs[0]["data"]["tile"]  # as if it came from an earlier version
    runs = [trained(tmp_path / str(n), ap=0.5 - n / 10, **config) for n, config in enumerate(configs)]
    assert [row["values"] for row in json.loads(cli("compare", *runs, "--json").out)["settings"]] == [
        {"loss": "classic", "loss.lambda_cls": "1"},
        {"loss": "modern", "loss.lambda_cls": "1"},
        {"loss": "modern", "loss.lambda_cls": "3"},
    ]


@pytest.mark.parametrize(
    ("third", "keys"),
    [
        (["backbone=narrow", "seed=1"], ["weights"]),
        (["backbone=darknet21"], ["weights", "backbone"]),
        (["weights=mine.ckpt", "model.anchors=fit"], ["weights", "model.anchors"]),
    ],
)
def test_weights_stand_for_the_network_that_they_bring(cli, tmp_path, third, keys):
    recipe = ["loss=modern", "augment=mosaic", "optimizer.lr=0.04", "data.image_size=320"]  # whatever the start
    configs = [settings_for(*recipe, *start) for start in (["backbone=narrow"], ["weights=mine.ckpt"], third)]
    runs = [trained(tmp_path / str(n), ap=0.5, **config) for n, config in enumerate(configs)]
    assert json.loads(cli("compare", *runs, "--json").out)["keys"] == keys


def test_settings_that_follow_the_start_are_shown_as_themselves(cli, tmp_path):
    starts = [settings_for("data.root=x", f"weights={weights}") for weights in ("null", "mine.ckpt")]
    runs = [trained(tmp_path / str(n), ap=0.5, **config) for n, config in enumerate(starts)]
    keys = set(json.loads(cli("compare", *runs, "--json").out)["keys"])
    assert keys >= {"weights", "optimizer.lr", "loss.lambda_wh", "augment.mosaic"} and not keys & {"loss", "augment"}


@pytest.mark.parametrize(
    ("options", "says"),
    [
        (["--scores", "ap5"], "Did you mean val/ap50?"),
        (["--scores", "test/ap"], "--split test"),
        (["--standalone"], "--format latex"),
        (["absent"], "absent is not a folder"),
    ],
)
def test_mistakes_are_named(cli, runs, options, says):
    outcome = cli("compare", *runs, *options)
    assert (outcome.status, outcome.out, says in outcome.err) == (2, "", True)


def test_the_page_never_replaces_a_file_of_a_run(cli, runs):
    before = (runs[0] / "summary.json").read_bytes()
    assert cli("compare", *runs, "--report", runs[0] / "summary.json").status == 2
    assert (runs[0] / "summary.json").read_bytes() == before
