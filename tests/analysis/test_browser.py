"""The reports in a real browser."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.analysis.folders import HOSTILE, write_run, write_sweep
from tests.support import read_rows
from yolov3.analysis import write_run_report, write_sweep_report

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    """Fails the test if the page reports an error, asks for anything but a report, or runs a name as code."""
    page, complaints = browser.new_page(offline=True), []
    page.on("pageerror", complaints.append)
    page.on("console", lambda message: complaints.append(message.text))
    page.on("request", lambda request: request.url.endswith("report.html") or complaints.append(request.url))
    yield page
    assert not complaints
    assert page.evaluate("window.attacked") is None
    assert page.locator("img, [onload]").count() == 0
    page.close()


def assert_fits_laptop_and_phone(page):
    for width in 1366, 360:
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_gallery_filters_by_class_and_names_stay_text(page, tmp_path):
    page.goto(write_run_report(write_run(tmp_path / HOSTILE[0]).path).as_uri())
    captions = page.locator(".card:visible b")
    at_first, everything = captions.all_inner_texts(), page.locator(".card b").all_text_contents()
    assert set(at_first) == set(HOSTILE)
    assert len(at_first) < len(everything)
    listed = read_rows(tmp_path / HOSTILE[0] / "mistakes.csv")
    for name in HOSTILE:
        page.get_by_role("combobox").select_option(label=name)
        assert captions.all_inner_texts() == [name] * everything.count(name)
        misses = sum(row["mistake"] == "miss" and row["labelled"] == name for row in listed)
        assert page.locator(".group h3").last.inner_text().endswith(f" of {misses} shown")
    assert page.locator("option").all_inner_texts() == ["All classes", *sorted(HOSTILE)]
    page.get_by_role("combobox").select_option(label="All classes")
    assert captions.all_inner_texts() == at_first

    assert page.title() == page.inner_text("h1") == HOSTILE[0]
    assert all((tmp_path / text).is_file() for text in page.locator(".file").all_text_contents())
    for section in "#findings", "#classes table", "#classes figcaption", ".heat":
        assert all(name in page.inner_text(section) for name in HOSTILE)
    assert_fits_laptop_and_phone(page)


def test_a_sweep_shows_its_values_as_text_and_links_to_its_jobs(page, tmp_path):
    jobs = {(name, level): {"noise": level * (n + 1)} for n, name in enumerate(HOSTILE) for level in (0.02, 0.1)}
    sweep = write_sweep(tmp_path, ["data.root", "loss.lambda_xy"], jobs)
    write_run_report(sweep.job("0").path)
    page.goto(write_sweep_report(tmp_path).as_uri())
    for section in "#ranking", "#heat-map", "#curves":
        assert all(name in page.inner_text(section) for name in HOSTILE)
    legend = page.locator("#curves figure").first.locator("figcaption span").all_inner_texts()
    assert len(legend) == len(jobs) and all("loss.lambda_xy=" in name for name in legend)
    assert_fits_laptop_and_phone(page)
    for cell in page.locator("#ranking td:visible").all():
        assert cell.bounding_box()["x"] + cell.bounding_box()["width"] <= 360
    assert page.evaluate("window.attacked") is None
    page.click("#ranking a")
    page.wait_for_url(sweep.job("0").report.as_uri())
    assert page.inner_text("h1") == f"Job 0: data.root={HOSTILE[0]} loss.lambda_xy=0.02"
    page.click("header a")
    page.wait_for_url(sweep.report.as_uri())


def test_a_wide_confusion_matrix_keeps_its_row_names_on_a_phone(page, tmp_path):
    page.set_viewport_size({"width": 360, "height": 800})
    page.goto(write_run_report(write_run(tmp_path, names=tuple("abcdefghijklmnopqrst"), pictures=False).path).as_uri())
    assert page.locator(".scroll:has(.heat)").evaluate("box => { box.scrollLeft = 999; return box.scrollLeft }") > 100
    assert page.locator(".heat tr:last-child th").bounding_box()["x"] > 0
