"""Pages get shared, so they hold no absolute path and no user name."""

import pytest

from tests.analysis.folders import write_run, write_sweep
from yolov3.analysis import write_run_report, write_sweep_report
from yolov3.analysis.privacy import link, public_override, public_values, short_paths


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "alice"))
    return tmp_path / "alice"


@pytest.mark.parametrize(
    ("override", "shown"),
    [
        ("data.root='/home/bob/my data/cells'", "data.root='…/cells'"),
        ("data.root=/home/bob", "data.root=…"),
        ("data.root=/scratch/alice", "data.root=…/scratch"),
        ("data.root=[/a/b,~/c,d/e]", "data.root=[…/b,…/c,d/e]"),
        ("weights='C:\\Users\\Bob\\m.ckpt','/x/y.ckpt'", "weights='…/m.ckpt','…/y.ckpt'"),
        ("hydra.searchpath=['user:///home/bob/conf']", "hydra.searchpath=['…/conf']"),
        ("[/a/b,/c/d]", "[…/b,…/d]"),
        ("logger.wandb.entity=bob", "logger.wandb.entity=…"),
        ("backbone=timm/resnet18", "backbone=timm/resnet18"),
        ("data.val=2007/test", "data.val=2007/test"),
    ],
)
def test_overrides(override, shown):
    assert public_override(override) == shown


def test_paths_stay_apart_and_class_names_stay_whole():
    paths = ["/r/a/best.ckpt", "/r/b/best.ckpt", "null"]
    assert list(short_paths(paths).values()) == ["…/a/best.ckpt", "…/b/best.ckpt", "null"]
    assert len(set(short_paths(["/home/bob/x", "/home/eve/x"]).values())) == 2
    assert public_values({"classes": ["/m/01"], "root": ["/m/01"]}) == {"classes": ["/m/01"], "root": ["…/01"]}


def test_a_link_does_not_lead_through_the_home_folder(home, tmp_path):
    (home / "a b").mkdir(parents=True)
    (target := home / "a b/report.html").touch()
    assert link(home / "tables/page.html", target) == "./../a%20b/report.html"
    assert link(tmp_path / "page.html", target) is None


def test_no_page_tells_where_or_whose(cli, home, tmp_path):
    config = {"output_dir": str(home / "run"), "data": {"root": str(home)}, "weights": str(home / "m.ckpt")}
    run = write_run(home / "run", config=config)
    run.summary.unlink()
    sweep = write_sweep(home / "sweep", ["data.root"], {(home / name,): {"config": config} for name in ("a", "b")})
    sweep.write_plan(sweep.read_plan().model_copy(update={"arguments": [f"data.root='{home}/a','{home}/b'"]}))
    assert cli("compare", run.path, sweep.path, "--report", tmp_path / "compared.html").status == 0
    pages = write_run_report(run.path), write_run_report(sweep.job("0").path), write_sweep_report(sweep.path)
    for page in *pages, tmp_path / "compared.html":
        text = page.read_text(encoding="utf-8")
        assert "alice" not in text and str(tmp_path) not in text, page
