"""A reverse proxy on loopback that serves a server under a path prefix."""

import threading
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


@contextmanager
def proxy(upstream_url, prefix):
    class Forwarder(BaseHTTPRequestHandler):
        def forward(self):
            if not self.path.startswith(f"{prefix}/"):
                self.send_error(404)
                return
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            headers = {**self.headers, "X-Forwarded-For": self.client_address[0]}
            with closing(HTTPConnection(urlsplit(upstream_url).netloc)) as upstream:
                upstream.request(self.command, self.path.removeprefix(prefix), body, headers)
                reply = upstream.getresponse()
                self.send_response_only(reply.status)
                for name, value in reply.getheaders():
                    self.send_header(name, value)
                with suppress(ConnectionError):  # the page has moved on
                    self.end_headers()
                    self.wfile.write(reply.read())

        do_GET = do_POST = do_PATCH = do_DELETE = forward  # noqa: N815

    class Listener(ThreadingHTTPServer):
        request_queue_size = 64

    with Listener(("127.0.0.1", 0), Forwarder) as listener:
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{listener.server_port}{prefix}"
        finally:
            listener.shutdown()
