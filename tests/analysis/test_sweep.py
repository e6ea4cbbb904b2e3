import csv

import pytest

from tests.analysis.folders import write_sweep
from yolov3.analysis import write_sweep_report
from yolov3.analysis.noise import compare_with_winner
from yolov3.analysis.sweep_report import heat_map
from yolov3.analysis.sweep_table import read_ranking


def scoring(value, **options):
    return {"summary": {"val/ap": value}, **options}


def rows(sweep):
    write_sweep_report(sweep.path)
    return list(csv.reader(sweep.results.read_text(encoding="utf-8").splitlines()))


def test_settings_are_ranked_by_their_mean_and_failures_stay_visible(cli, tmp_path, monkeypatch):
    jobs = {("a", 0): scoring(0.25), ("a", 1): scoring(0.75), ("=1+1", 0): scoring(0.625), ("=1+1", 1): {}}
    sweep = write_sweep(tmp_path, ["key", "seed"], jobs | {("[red]", 0): None, ("[red]", 1): scoring(None)})
    sweep.job("3").summary.unlink()

    assert [row[:6] for row in rows(sweep)] == [
        ["rank", "key", "val/ap", "std", "status", "jobs"],
        ["1", "'=1+1", "0.625", "", "1 finished, 1 interrupted", "2 3"],
        ["2", "a", "0.5", str(0.125**0.5), "2 finished", "0 1"],
        ["", "[red]", "", "", "1 waiting, 1 finished without the score", "4 5"],
    ]
    monkeypatch.setenv("COLUMNS", "120")
    outcome = cli("report", tmp_path)
    lines = [" ".join(line.split()) for line in outcome.out.splitlines() if line.strip()]
    assert lines[2:] == [
        "1 =1+1 0.6250 1 finished, 1 interrupted",
        "2 a 0.5000 ± 0.3536 2 finished",
        "[red] 1 waiting, 1 finished without the score",
        str(sweep.report),
    ]
    warning = "The ranking may change: 3 of 6 jobs have no final result"
    page = sweep.report.read_text(encoding="utf-8")
    assert warning in outcome.err and warning in page and "Best so far" in page


def test_a_job_that_was_cut_short_never_passes_for_a_finished_one(tmp_path):
    def cut(value):
        return {"summary": {"val/ap": value, "steps": 68, "planned_steps": 546, "stopped_by": "max_time"}}

    sweep = write_sweep(tmp_path, ["key", "seed"], {("a", 0): scoring(0.5), ("a", 1): cut(0.1), ("b", 0): cut(0.3)})
    assert [row[1:5] for row in rows(sweep)[1:]] == [
        ["a", "0.5", "", "1 finished, 1 cut short"],
        ["b", "0.3", "", "1 cut short"],
    ]
    page = sweep.report.read_text(encoding="utf-8")
    assert "0.3000†" in page and "0.5000†" not in page and "stopped before the end" in page


def test_a_job_that_a_callback_stopped_counts_and_says_so(tmp_path):
    early = {"summary": {"val/ap": 0.25, "steps": 68, "planned_steps": 546, "stopped_by": "callback"}}
    _, row = rows(write_sweep(tmp_path, ["seed"], {(0,): scoring(0.75), (1,): early}))
    assert (row[1], row[3]) == ("0.5", "1 finished, 1 stopped early")


def test_results_hold_every_score_and_the_costs(tmp_path):
    figures = [
        {"val/ap": ap, "val/ap75": ap / 2, "best/ap": 0.9, "parameters": 1000, "gflops": 1.5} for ap in (0.25, 0.75)
    ]
    sweep = write_sweep(tmp_path, ["seed"], {(seed,): {"summary": summary} for seed, summary in enumerate(figures)})
    row = dict(zip(*rows(sweep), strict=True))
    names = ("seeds", "val/ap75", "val/ap75 std", "best/ap", "parameters", "gflops", "train_seconds")
    assert [float(row[name]) for name in names] == pytest.approx([2, 0.25, 0.125**0.5 / 2, 0.9, 1000, 1.5, 90])


@pytest.mark.parametrize(
    ("keys", "jobs", "says"),
    [
        (["a", "b"], {(1, 1): None, (1, 2): None}, "No job has finished"),
        (["a"], {}, "No job has finished"),
        (["seed"], {(0,): {}, (1,): {}}, "all seeds"),
        (["a"], {(0,): {"noise": 0.02}, (1,): {"noise": 0.3}}, "is not established"),
    ],
)
def test_thin_sweeps_claim_nothing(tmp_path, keys, jobs, says):
    page = write_sweep_report(write_sweep(tmp_path, keys, jobs).path).read_text(encoding="utf-8")
    assert says in page
    assert "exceeds the noise" not in page


def test_a_lead_must_exceed_both_kinds_of_noise(tmp_path):
    results = {"best": (0.50, 0.52, 0.54), "next": (0.48, 0.50, 0.52), "last": (0.20, 0.22, 0.24)}
    jobs = {
        (name, seed): scoring(value, noise=0.3 if name == "last" else 0.05)
        for name, values in results.items()
        for seed, value in enumerate(values)
    }
    sweep = write_sweep(tmp_path, ["key", "seed"], jobs)
    close, far = compare_with_winner(read_ranking(sweep))

    assert (close.lead, far.lead) == pytest.approx((0.02, 0.30))
    assert close.seed_margin == pytest.approx(2.44691 * 0.02 * (2 / 3) ** 0.5, rel=1e-5)  # t at 6 degrees of freedom
    assert close.interval == (0, 0)  # the same predictions: only a paired bootstrap gives this
    assert (close.checks, far.checks) == ([False, False], [True, True])
    page = write_sweep_report(tmp_path).read_text(encoding="utf-8")
    assert 0 < page.index("is within the noise") < page.index("exceeds the noise")


def test_jobs_scored_on_other_images_are_not_paired(tmp_path):
    sweep = write_sweep(tmp_path, ["data.root"], {("a",): {"seed": 0}, ("b",): {"seed": 1}})
    assert compare_with_winner(read_ranking(sweep))[0].interval is None


def test_the_heat_map_is_in_numeric_order_and_takes_the_best_of_other_keys(tmp_path):
    results = {("x", 0.5, 10): 0.1, ("y", 0.5, 10): 0.3, ("x", 0.7, 10): 0.4, ("x", 0.5, 2.5): 0.2}
    keys = ["optimizer", "loss.ignore_threshold", "loss.lambda_xy"]
    table = heat_map(read_ranking(write_sweep(tmp_path, keys, {key: scoring(ap) for key, ap in results.items()})))
    assert (table.row_title, table.rows, table.columns) == ("loss.lambda_xy", ["2.5", "10"], ["0.5", "0.7"])
    assert [[cell.text for cell in row] for row in table.cells] == [["0.200", ""], ["0.300", "0.400"]]
    assert table.cells[1][1].heat > table.cells[1][0].heat > table.cells[0][0].heat


def test_the_many_values_of_a_search_are_banded(tmp_path):
    jobs = {(n / 7, 20 - n): scoring(0.5) if n == 19 else None for n in range(20)}
    table = heat_map(read_ranking(write_sweep(tmp_path, ["a", "b"], jobs)))
    assert (len(table.rows), table.rows[-1], table.columns[0]) == (7, "2.5714 to 2.7143", "1 to 3")
    assert table.cells[-1][0].text == "0.500"
