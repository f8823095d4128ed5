"""Against scripted replies."""

import io

import httpx
import pytest

from app.client import ApiError, Client


class Script:
    def __init__(self, *replies, **options):
        self.replies, self.requests = list(replies), []
        self.client = Client(http=httpx.Client(transport=httpx.MockTransport(self._reply)), **options)

    def _reply(self, request):
        self.requests.append(request)
        return self.replies.pop(0)


def busy(code="overloaded", status=503, retry_after="2"):
    problem = {"title": "", "status": status, "code": code, "detail": ""}
    return httpx.Response(status, json=problem, headers={"Retry-After": retry_after})


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    slept = []
    monkeypatch.setattr("app.client.connection.sleep", slept.append)
    return slept


def test_a_retry_waits_as_told_and_sends_the_whole_file_again(waits):
    script = Script(busy(), busy("too_many_attempts", 429, "5"), httpx.Response(200, json={"faces": []}))
    assert script.client.detect(io.BytesIO(b"the photo")).faces == []
    assert waits == [2, 5]
    assert all(b"the photo" in request.read() for request in script.requests)


def test_retries_are_bounded(waits):
    with pytest.raises(ApiError, match="overloaded"):
        Script(*[busy() for _ in range(9)], retries=2).client.info()
    assert waits == [2, 2]


def test_a_long_wait_is_left_to_the_caller(waits):
    with pytest.raises(ApiError) as raised:
        Script(busy(retry_after="3600")).client.info()
    assert raised.value.retry_after == 3600
    assert waits == []


def test_an_erasure_is_repeated_until_it_has_happened(waits):
    replies = map(busy, ["overloaded", "database_unavailable", "release_mismatch", "wipe_pending"])
    with pytest.raises(ApiError, match="wipe_pending"):
        Script(*replies).client.erase_person("ann")
    assert waits == [2, 2, 2]


@pytest.mark.parametrize("status", [200, 302, 502])
def test_a_page_from_a_proxy_is_an_error_with_a_code(status):
    with pytest.raises(ApiError) as raised:
        Script(httpx.Response(status, text="<html>", headers={"Retry-After": "soon"})).client.info()
    assert (raised.value.code, raised.value.status) == ("unexpected_response", status)


@pytest.mark.parametrize("name", ["", " ", ".", "..", " .. ", None])
def test_an_invalid_name_is_never_sent(name):
    script = Script()
    client = script.client
    for call in (client.person, client.erase_person, client.erase_sample, client.sample_face, client.using):
        with pytest.raises(ApiError, match="invalid_request"):
            call(name)
    for call in (client.enroll, client.verify, client.explain):
        with pytest.raises(ApiError, match="invalid_request"):
            call(name, b"photo")
    for call in (client.merge_person, client.enroll_event):
        with pytest.raises(ApiError, match="invalid_request"):
            call("e1", name)
    assert script.requests == []


def test_an_audit_is_followed_to_its_end():
    pair = {"person_id": "a", "other_person_id": "b", "sample_id": "1", "other_sample_id": "2", "distance": 0}
    page = {"duplicates": [pair], "suspect_samples": [], "samples_checked": 5}
    script = Script(
        *(httpx.Response(200, json=page | {"next_cursor": cursor}) for cursor in ("7", None)),
        collection="staff",
    )
    audit = script.client.audit()
    assert (len(audit.duplicates), audit.samples_checked) == (2, 10)
    assert script.requests[1].url.params["cursor"] == "7"
