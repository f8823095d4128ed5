"""Posting arrivals as Standard Webhooks describes, on a thread, so that no receiver holds up the door."""

import base64
import hmac
import logging
import re
import threading
import time
from queue import Queue
from uuid import uuid4

import httpx

from app.errors import Refusal

log = logging.getLogger(__name__)


class Webhook:
    def __init__(self, url: str, secret: str) -> None:
        key = secret.strip().removeprefix("whsec_").rstrip("=")
        if not re.fullmatch(r"[A-Za-z0-9+/]{32,}", key) or len(key) % 4 == 1:
            advice = 'export LBPH_WEBHOOK_SECRET="whsec_$(openssl rand -base64 32)"'
            raise Refusal("invalid_request", f"--webhook needs a secret of 24 bytes or more: {advice}")
        self._url, self._key, self._queue = url, base64.b64decode(key + "=="), Queue[tuple[str, str]]()
        threading.Thread(target=self._deliver, args=[httpx.Client(timeout=15)], daemon=True).start()

    def post(self, body: str) -> None:
        self._queue.put((f"msg_{uuid4().hex}", body))

    def wait(self, seconds: float) -> int:
        """Wait at most this long for every arrival to be delivered, and return how many are not."""
        deadline = time.monotonic() + seconds
        while self._queue.unfinished_tasks and time.monotonic() < deadline:
            time.sleep(0.05)
        return self._queue.unfinished_tasks

    def _deliver(self, http: httpx.Client) -> None:
        pause = 1
        for message_id, body in iter(self._queue.get, None):
            now = str(int(time.time()))
            signed = base64.b64encode(hmac.digest(self._key, f"{message_id}.{now}.{body}".encode(), "sha256"))
            headers = {"content-type": "application/json", "webhook-id": message_id, "webhook-timestamp": now}
            headers["webhook-signature"] = f"v1,{signed.decode()}"
            try:
                http.post(self._url, content=body, headers=headers).raise_for_status()
                pause = 1
            except httpx.HTTPError as error:  # its text may quote the URL, and so a token
                cause = error.response if isinstance(error, httpx.HTTPStatusError) else type(error).__name__
                log.warning(f"The webhook failed with {cause}. Trying again in {pause} s.")
                self._queue.put((message_id, body))  # last, so that one refused arrival stops no other
                time.sleep(pause)
                pause = min(2 * pause, 16)
            self._queue.task_done()
