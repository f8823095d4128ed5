"""`lbph watch`."""

import json
import math
import os
import signal
from contextlib import closing, suppress
from typing import Annotated

import typer

from app.cli.terminal import checked_source, checked_url
from app.errors import Refusal


def watch(
    camera: Annotated[
        str, typer.Argument(metavar="SOURCE", help="A camera's number, a video, or an RTSP or MJPEG address.")
    ],
    source: Annotated[str | None, typer.Option(callback=checked_source, help="The door's name.")] = None,
    collection: Annotated[str | None, typer.Option(help="Default: the key's, or else `default`.")] = None,
    webhook: Annotated[str | None, typer.Option(callback=checked_url, help="Post arrivals here.")] = None,
    url: Annotated[str, typer.Option(envvar="LBPH_URL", callback=checked_url)] = "http://127.0.0.1:8000",
) -> None:
    """Print a JSON line for each arrival at a camera. It reads LBPH_KEY, and LBPH_WEBHOOK_SECRET to sign."""
    # OpenCV and its FFmpeg would print the camera's address, with its password.
    os.environ.update(OPENCV_LOG_LEVEL="SILENT", OPENCV_FFMPEG_LOGLEVEL="-8", OPENCV_FOR_THREADS_NUM="1")
    from app.client import ApiError, Client
    from app.watch.camera import Camera
    from app.watch.door import Door
    from app.watch.webhook import Webhook

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    receiver = Webhook(webhook, os.environ.get("LBPH_WEBHOOK_SECRET", "")) if webhook else None
    try:
        client = Client(url, os.environ.get("LBPH_KEY"), collection=collection, timeout=10, retries=0)
        video = Camera(camera)
        with suppress(KeyboardInterrupt), closing(video.bursts()) as bursts:
            for line in map(json.dumps, Door(client, source, video.is_live).arrivals(bursts)):
                if receiver:
                    receiver.post(line)
                print(line, flush=True)
            if receiver:
                receiver.wait(math.inf)
    except ApiError as error:
        raise Refusal("invalid_request", str(error)) from None
    finally:
        if receiver and (unsent := receiver.wait(10)):
            raise Refusal("invalid_request", f"The webhook has not received {unsent} of the arrivals.")
