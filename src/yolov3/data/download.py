"""Fetching and unpacking the official VOC and COCO archives."""

import tarfile
import tempfile
import zipfile
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import pooch
import requests

from yolov3.console import say
from yolov3.data.progress import progress
from yolov3.errors import UserError

TIMEOUT = 30  # seconds without a byte


class Archive(NamedTuple):
    url: str
    md5: str

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


class Download(NamedTuple):
    folder: str  # under the root
    top: str  # the folder in the archives that becomes it
    archives: tuple[Archive, ...]


_VOC, _COCO = "https://thor.robots.ox.ac.uk/pascal/VOC", "http://images.cocodataset.org"
DOWNLOADS = {
    "voc": Download(
        "VOCdevkit",
        "VOCdevkit",
        (
            Archive(f"{_VOC}/voc2007/VOCtrainval_06-Nov-2007.tar", "c52e279531787c972589f7e41ab4ae64"),
            Archive(f"{_VOC}/voc2007/VOCtest_06-Nov-2007.tar", "b6e924de25625d8de591ea690078ad9f"),
            Archive(f"{_VOC}/voc2012/VOCtrainval_11-May-2012.tar", "6cd6e144f989b92b3379bac3b3de84fd"),
        ),
    ),
    "coco": Download(
        "coco",
        "",
        (
            Archive(f"{_COCO}/annotations/annotations_trainval2017.zip", "f4bbac642086de4f52a3fdda2de5fa2c"),
            Archive(f"{_COCO}/zips/val2017.zip", "442b8da7639aecaf257c1dceb8ba8c80"),
            Archive(f"{_COCO}/zips/train2017.zip", "cced6f7f71b7629ddf16f17bbcfab6b2"),
        ),
    ),
}


def download(name: str, root: Path, mirror: str | None = None) -> Path:
    """Returns the data set's folder. Run again, it does only what is left."""
    folder, top, archives = DOWNLOADS[name]
    target = root / folder
    try:
        for archive in archives:
            done = target / f".{archive.name}.unpacked"
            if done.exists():
                say(f"{archive.name} is already unpacked.")
                continue
            path = _fetch(archive, f"{mirror.rstrip('/')}/{archive.name}" if mirror else archive.url, root / "archives")
            with tempfile.TemporaryDirectory(prefix=".unpacking-", dir=root) as scratch:
                _unpack(path, Path(scratch, "files"))  # `scratch` itself is closed to other users
                _merge(Path(scratch, "files", top), target)
            done.touch()
    except OSError as error:
        raise UserError(
            f"Could not write to {root}: {error.strerror or error}. --root chooses another folder."
        ) from error
    return target


def _fetch(archive: Archive, url: str, folder: Path) -> Path:
    """pooch keeps a file that already has the checksum, and gives a download its name only once it has."""
    by_hand = f"Try again, use --mirror, or put {archive.name} into {folder} yourself and run this again."
    pooch.get_logger().setLevel("WARNING")
    try:
        return Path(pooch.retrieve(url, f"md5:{archive.md5}", archive.name, folder, downloader=_stream))
    except requests.RequestException as error:
        raise UserError(f"Could not download {url}: {error}. {by_hand}") from error
    except ValueError as error:
        raise UserError(
            f"{url} did not give the official file (MD5 {archive.md5}), so it was discarded. {by_hand}"
        ) from error


def _stream(url: str, destination: str, _: Any) -> None:
    say(f"Downloading {url}")
    with requests.get(url, stream=True, timeout=TIMEOUT) as response, Path(destination).open("wb") as file:
        response.raise_for_status()
        with progress("Downloading", int(response.headers.get("Content-Length", 0))) as advance:
            for chunk in response.iter_content(2**20):
                advance(file.write(chunk))


def _unpack(path: Path, folder: Path) -> None:
    """Only plain files and folders, and only inside `folder`."""
    say(f"Unpacking {path.name}")
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as zipped, progress("Unpacking", len(zipped.namelist())) as advance:
            for name in zipped.namelist():
                _refuse_unsafe(path, name, plain=True)  # zipfile writes a link as a plain file
                zipped.extract(name, folder)
                advance(1)
    else:
        with tarfile.open(path) as tar, progress("Unpacking", len(tar.getmembers())) as advance:
            tar.extraction_filter = getattr(tarfile, "data_filter", None)  # a second guard, from Python 3.11.4
            for member in tar.getmembers():
                _refuse_unsafe(path, member.name, plain=member.isfile() or member.isdir())
                tar.extract(member, folder, set_attrs=False)
                advance(1)


def _refuse_unsafe(archive: Path, name: str, plain: bool) -> None:
    member = PureWindowsPath(name)  # which splits at both kinds of slash
    if not plain or member.anchor or ".." in member.parts:
        raise UserError(f"{archive} holds {name!r}, a link or a path outside its folder. Nothing of it was kept.")


def _merge(source: Path, target: Path) -> None:
    """Move files into place. Those already there, which the user may have edited, stay."""
    if not target.exists():
        source.rename(target)
    elif source.is_dir():
        for child in list(source.iterdir()):
            _merge(child, target / child.name)
