"""An HTTP connection on uvicorn's compiled parser, which spares a camera frame a twelfth of its time."""

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_MAX_HEAD_BYTES = 64 * 1024


class Connection(HttpToolsProtocol):
    """Uvicorn's own, but for two faults.

    That drops the body of a request that offers HTTP/2, as Java's do, and keeps headers of any length.
    """

    _bytes_without_body = 0

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        self._bytes_without_body += len(data)
        try:
            self._parse(memoryview(data))
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self.send_400_response("The request is not valid HTTP.")
        else:
            if self._bytes_without_body > _MAX_HEAD_BYTES:
                self.send_400_response("The request's headers are too long.")

    def _parse(self, data: memoryview) -> None:
        while True:
            try:
                return self.parser.feed_data(data)
            except httptools.HttpParserUpgrade as offer:
                # The parser has stopped before the body, so a new one gets the request without the offer.
                data = data[offer.args[0] :]
                version = self.parser.get_http_version().encode()
                lines = [b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, version)]
                lines += [b"%s: %s" % header for header in self.headers if header[0] != b"upgrade"]
                self.parser = httptools.HttpRequestParser(self)
                self.parser.feed_data(b"\r\n".join([*lines, b"", b""]))

    def on_headers_complete(self) -> None:
        if not self.url.isascii():  # read in a guessed character set, it could spell another person's id
            raise ValueError("the address is not percent-encoded")
        self._bytes_without_body = 0
        if not self.parser.should_upgrade():
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._bytes_without_body = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_message_complete()
