"""A built wheel holds the files that are not Python, and finds them with no checkout."""

import os
import subprocess
import sys
import zipfile

import pytest

from tests.support import ROOT


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True)
    with zipfile.ZipFile(*folder.glob("*.whl")) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site"


def files_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder).as_posix() for path in files}


def test_it_holds_the_package_and_conf_and_nothing_else(unpacked):
    held = files_in(unpacked / "yolov3")
    assert {"conf/config.yaml", "conf/data/voc.yaml", "analysis/templates/style.css", "py.typed"} <= held
    assert held == files_in(ROOT / "src/yolov3") | {f"conf/{name}" for name in files_in(ROOT / "conf")}
    assert [path.name for path in unpacked.iterdir() if path.suffix != ".dist-info"] == ["yolov3"]


def test_it_composes_from_its_own_conf(unpacked, tmp_path):
    script = "from yolov3.config.compose import CONF, Composer; print(CONF, Composer().settings([]).name)"
    environment = os.environ | {"PYTHONPATH": str(unpacked)}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True)
    assert printed == f"{unpacked / 'yolov3/conf'} demo\n"
