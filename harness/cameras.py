"""Network cameras on loopback, which can be cut and restored, and video files."""

import base64
import subprocess
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import cv2
import numpy as np

from harness.data import missing, photos_by_person
from harness.servers import free_port

PASSWORD = "hush-hush"


def write_film(path, frames, rate=10, codec="MJPG"):
    """Write frames of one size as a video, and return its path."""
    film = None
    for frame in frames:
        film = film or cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*codec), rate, frame.shape[1::-1])
        film.write(frame)
    film.release()
    return path


def empty_room():
    """The wall beside one of NUAA's people, mirrored to fill a 640x480 frame."""
    wall = cv2.imread(str(photos_by_person("nuaa")["p04"][0]))[:, :160]
    return np.hstack([wall, wall[:, ::-1]] * 2)


class QuietHandler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass


class Switchable:
    """A server that keeps its port from one `start` to the next. `with` starts and stops it."""

    def __init__(self):
        self.port = free_port()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()


class HttpServer(Switchable):
    """It gives each GET and POST to `answer(request)`."""

    def start(self):
        self.stopped = threading.Event()
        methods = dict.fromkeys(["do_GET", "do_POST"], lambda request: self.answer(request))
        self._server = ThreadingHTTPServer(
            ("127.0.0.1", self.port), type("Handler", (QuietHandler,), methods)
        )
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def stop(self):
        self.stopped.set()
        self._server.shutdown()
        self._server.server_close()


class NetworkCamera(Switchable):
    """It films the last picture that it was shown, and asks for a password."""

    def __init__(self, folder, frame, rate=10):
        super().__init__()
        self.rate = rate
        self.url = f"{self.scheme}://door:{PASSWORD}@127.0.0.1:{self.port}/live"
        self.picture = Path(folder, f"camera-{self.port}.jpg")
        self.show(frame)

    def show(self, frame):
        """Take pixels, or a JPEG."""
        unfinished = self.picture.with_suffix(".part")
        unfinished.write_bytes(frame if isinstance(frame, bytes) else cv2.imencode(".jpg", frame)[1])
        unfinished.replace(self.picture)


class MjpegCamera(NetworkCamera, HttpServer):
    scheme = "http"

    def answer(self, request):
        stopped, due = self.stopped, time.monotonic()
        if (
            request.headers["Authorization"]
            != "Basic " + base64.b64encode(f"door:{PASSWORD}".encode()).decode()
        ):
            request.send_response(401)
            request.send_header("WWW-Authenticate", 'Basic realm="camera"')
            request.end_headers()
            return
        request.send_response(200 if request.path == "/live" else 404)
        request.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        request.end_headers()
        with suppress(ConnectionError):
            while request.path == "/live" and not stopped.wait(due - time.monotonic()):
                due += 1 / self.rate
                jpeg = self.picture.read_bytes()
                head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                request.wfile.write(head.encode() + jpeg + b"\r\n")


class RtspCamera(NetworkCamera):
    """H.264 from GStreamer's RTSP server."""

    scheme, kilobits = "rtsp", 4000

    def start(self):
        script = Path(__file__).with_name("rtsp_server.py")
        command = ["/usr/bin/python3", "-I", script, str(self.port), self.picture]
        command += [str(self.rate), str(self.kilobits), PASSWORD]
        if not Path(command[0]).exists():
            missing("needs Debian's python3")
        self._process = subprocess.Popen(command, stdout=subprocess.PIPE)
        if not self._process.stdout.readline():
            missing("needs GStreamer's RTSP server: see .ci/setup")

    def stop(self):
        self._process.kill()
        self._process.communicate()
