"""Downloads, from a server on loopback that stands in for the publishers."""

import hashlib
import io
import shutil
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.data.writers import CAT, SCENES, dataset, document, read, source, write
from yolov3.data import download
from yolov3.data.source import open_split


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """`publish(name, archives)` makes the archives in served/ the official ones, and returns the server's address."""

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    (tmp_path / "served").mkdir()
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "served"))
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    address, official = f"http://127.0.0.1:{server.server_port}", download.DOWNLOADS
    monkeypatch.setattr(download, "DOWNLOADS", {})
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.chdir(tmp_path)

    def publish(name, paths):
        archives = [download.Archive(f"{address}/{p.name}", hashlib.md5(p.read_bytes()).hexdigest()) for p in paths]
        download.DOWNLOADS[name] = official[name]._replace(archives=tuple(archives))
        return address

    yield publish
    server.shutdown()
    server.server_close()


def packed(folder, kind):
    shutil.make_archive(folder.parent / "served" / folder.name, kind, folder)
    return folder.parent / "served" / f"{folder.name}.{kind}"


def voc_archives(tmp_path):
    for year, split, scenes in [(2007, "trainval", SCENES), (2007, "test", {"t": [CAT]}), (2012, "trainval", SCENES)]:
        home = tmp_path / f"{split}{year}/VOCdevkit/VOC{year}"
        dataset(home / "Annotations", "voc", scenes, images=home / "JPEGImages")
        write(home / f"ImageSets/Main/{split}.txt", "\n".join(scenes))
        yield packed(home.parents[1], "tar")


def test_voc_goes_on_after_a_failure_and_keeps_edits(tmp_path, publish, cli):
    first, second, _ = archives = list(voc_archives(tmp_path))
    publish("voc", archives)
    second.rename(tmp_path / "away")
    failed = cli("download", "voc")
    assert failed.status == 2 and "404" in failed.err
    (tmp_path / "away").rename(second)
    first.unlink()
    shutil.rmtree(tmp_path / "data/archives")
    edited = write(tmp_path / "data/VOCdevkit/VOC2007/ImageSets/Main/test.txt", "t\nb")
    outcome = cli("download", "voc")
    assert (outcome.status, outcome.out, edited.read_text()) == (0, "data/VOCdevkit\n", "t\nb")
    assert len(open_split(source("data/VOCdevkit"), "trainval")) == 4
    assert read("data/VOCdevkit", "2007/test")["t"] == [CAT]


def test_coco_from_a_mirror_and_from_archives_put_there_by_hand(tmp_path, publish, cli):
    dataset(tmp_path / "images/val2017", "images only")
    write(tmp_path / "labels/annotations/instances_val2017.json", document())
    images, labels = packed(tmp_path / "images", "zip"), packed(tmp_path / "labels", "zip")
    address = publish("coco", [labels, images])
    write(tmp_path / "served/mirror/labels.zip", labels.read_bytes())
    write(tmp_path / "my sets/archives/images.zip", images.read_bytes())
    labels.unlink()
    assert cli("download", "coco", "--root", "my sets", "--mirror", f"{address}/mirror/").status == 0
    assert read(tmp_path / "my sets/coco") == SCENES
    assert (tmp_path / "my sets/coco").stat().st_mode == (tmp_path / "my sets").stat().st_mode


def test_a_wrong_checksum_leaves_nothing(tmp_path, publish, cli):
    archive = next(voc_archives(tmp_path))
    publish("voc", [archive])
    write(archive, archive.read_bytes()[:-1])
    outcome = cli("download", "voc")
    assert outcome.status == 2 and "MD5" in outcome.err
    assert not [path for path in (tmp_path / "data").rglob("*") if path.is_file()]


@pytest.mark.parametrize(("name", "kind"), [("../../out", tarfile.REGTYPE), ("VOCdevkit/link", tarfile.SYMTYPE)])
def test_an_archive_cannot_reach_outside(name, kind, tmp_path, publish, cli):
    member = tarfile.TarInfo(name)
    member.type, member.linkname = kind, "../.."
    with tarfile.open(tmp_path / "served/bad.tar", "w") as tar:
        tar.addfile(member, io.BytesIO())
    publish("voc", [tmp_path / "served/bad.tar"])
    outcome = cli("download", "voc")
    assert outcome.status == 2 and name in outcome.err
    assert [path.name for path in (tmp_path / "data").iterdir()] == ["archives"] and not (tmp_path / "out").exists()
