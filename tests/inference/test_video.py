import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import cv2
import pytest

from tests.inference.commands import BLUE, RED, classes, files, full_disk, write_video
from tests.inference.models import scene
from yolov3.inference.sources import describe

pytestmark = pytest.mark.usefixtures("in_scratch")


def test_videos_come_out_frame_for_frame(cli, model):
    write_video("a.avi", [RED, {}, BLUE])
    write_video("b.avi", [BLUE] * 5)
    result = cli("predict", model, "a.avi", "b.avi", "--out", "o", "--json", "--max-frames", 4, "--batch-size", 2)
    assert [names for _, names in classes(result.out)] == [["red"], [], *[["blue"]] * 5]
    for name, length in {"o/a.mp4": 3, "o/b.mp4": 4}.items():
        video = cv2.VideoCapture(name)
        assert (video.get(cv2.CAP_PROP_FRAME_COUNT), video.get(cv2.CAP_PROP_FPS)) == (length, 12)
    assert video.read()[1][110, 230].argmax() == 0  # still blue, which comes first in OpenCV


def test_a_video_that_is_cut_short_is_reported(cli, model):
    write_video("a.avi", [RED] * 40)
    data = Path("a.avi").read_bytes()
    Path("a.avi").write_bytes(data[: len(data) // 2])
    result = cli("predict", model, "a.avi", "--json")
    assert result.status == 1 and "of its 40 frames" in result.err and 0 < len(classes(result.out)) < 40


def test_stopping_a_camera_leaves_files_that_open(cli, model, monkeypatch):
    class Camera:
        def __init__(self):
            self.frames = [scene(RED)[..., ::-1].copy()] * 3

        def get(self, _):
            return -1

        def read(self):
            if not self.frames:
                raise KeyboardInterrupt
            return True, self.frames.pop()

        def release(self):
            pass

    real = cv2.VideoCapture
    monkeypatch.setattr(cv2, "VideoCapture", lambda source, *rest: Camera() if source == 0 else real(source, *rest))
    assert cli("predict", model, "0", "--out", "o", "--save", "media,json").status == 130
    assert classes(Path("o/detections.json").read_text()) == [("camera 0", ["red"])] * 3
    assert cv2.VideoCapture("o/camera0.mp4").get(cv2.CAP_PROP_FRAME_COUNT) == 3


@pytest.mark.parametrize(("name", "seconds"), [("trimmed.mp4", 1), ("vfr.mkv", 1.93), ("vfr.webm", 1.93)])
def test_trimmed_videos_and_those_whose_rate_varies_are_whole(cli, model, name, seconds):
    result = cli("predict", model, Path(__file__).with_name("videos") / name, "--out", "o")
    assert result.status == 0, result.err
    video = cv2.VideoCapture(f"o/{Path(name).stem}.mp4")
    assert video.get(cv2.CAP_PROP_FRAME_COUNT) == 30
    assert 30 / video.get(cv2.CAP_PROP_FPS) == pytest.approx(seconds, abs=0.02)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_download_that_stopped_halfway_is_not_taken_for_whole(cli, model, name):
    write_video(name, [RED, BLUE] * 30, codec="mp4v")
    data = Path(name).read_bytes()
    index = data.rfind(b"moov") - 4 if name == "a.mp4" else len(data)
    Path(name).write_bytes(data[: index // 2].ljust(index, b"\0") + data[index:])
    result = cli("predict", model, name, "--json")
    assert result.status == 1 and "of its 60 frames" in result.err


@pytest.mark.parametrize("lacking", [0.5, 0.01])
def test_a_full_disk_is_an_error_and_leaves_no_video(cli, model, lacking):
    write_video("a.avi", [RED, BLUE] * 20)
    cli("predict", model, "a.avi", "--out", "whole")
    with full_disk(int(Path("whole/a.mp4").stat().st_size * (1 - lacking))):
        result = cli("predict", model, "a.avi", "--out", "o", "--save", "media,counts")
    assert result.status == 2 and "Could not write o/a.mp4" in result.err and "Saved" not in result.err
    assert set(files("o")) <= {"counts.csv"}


def test_a_summary_does_not_add_up_the_frames(cli, model):
    write_video("a.avi", [RED] * 5 + [RED | BLUE, {}])
    summary = "Frames read from a.avi: 7. Found: red in 6 of them, at most 1 at once; blue in 1 of them, at most 1"
    assert cli("predict", model, "a.avi", "--json").err.startswith(summary)


class Camera(SimpleHTTPRequestHandler):
    """Serves files, and at /live an endless motion JPEG as network cameras do."""

    def do_GET(self):
        if not self.path.startswith("/live"):
            return super().do_GET()
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        jpeg = cv2.imencode(".jpg", scene(BLUE)[..., ::-1])[1].tobytes()
        while True:
            self.wfile.write(
                b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (len(jpeg), jpeg)
            )

    def log_message(self, *_):
        pass


@pytest.fixture
def address(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Camera, directory=tmp_path)) as server:
        server.handle_error = lambda *_: None  # a viewer leaves by hanging up
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_streams_are_sources(cli, model, address):
    write_video("a.avi", [RED] * 3)
    urls = [f"http://{address}/a.avi", f"http://{address}/gone.avi", f"http://me:secret@{address}/live"]
    result = cli("predict", model, *urls, "--max-frames", 4, "--out", "o", "--save", "media,json")
    assert result.status == 1 and "gone.avi: cannot be opened" in result.err
    saved = Path("o/detections.json").read_text()
    assert classes(saved) == [(urls[0], ["red"])] * 3 + [(f"http://{address}/live", ["blue"])] * 4
    assert files("o") == ["a.mp4", "detections.json", "live.mp4"] and "secret" not in result.out + result.err


def test_tokens_are_kept_out_of_results():
    assert describe("rtsp://a:p@ss@cam/x?channel=2&password=b&t=1") == "rtsp://cam/x?channel=2&password=...&t=1"
