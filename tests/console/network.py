"""Replies that come late, or not at all."""

from contextlib import contextmanager, suppress

BUSY = {"status": 503, "code": "database_unavailable", "detail": "Try again shortly."}


class Gate:
    """Holds back the page's requests of one method to one route, until the test lets them through."""

    def __init__(self, page, method, pattern):
        self._page, self._pattern, self.held = page, pattern, []
        self._handler = lambda route: (
            self.held.append(route) if route.request.method == method else route.fallback()
        )
        page.route(pattern, self._handler)

    def wait(self):
        """Return the first request that is held."""
        for _ in range(1200):
            if self.held:
                return self.held[0]
            self._page.wait_for_timeout(50)
        raise AssertionError(f"the page never asked for {self._pattern}")

    def release(self):
        self.wait()
        self._end(lambda route: route.continue_())

    def refuse(self, problem=BUSY, **options):
        self.wait()
        self._end(lambda route: route.fulfill(status=problem["status"], json=problem, **options))

    def lose_reply(self):
        """The service does as it is asked, and the page never hears of it."""
        self.wait()
        self._end(lambda route: (route.fetch(), route.abort()))

    def _end(self, answer):
        from playwright.sync_api import Error

        for route in list(self.held):
            with suppress(Error):  # the page has given the request up
                answer(route)
        self._page.unroute(self._pattern, self._handler)


@contextmanager
def outage(page):
    """The service is out of reach, though the console's own files still load."""

    def is_api(url):
        return "/console/" not in url and not url.partition("#")[0].endswith("/")

    page.route(is_api, lambda route: route.abort())
    yield
    page.unroute(is_api)
