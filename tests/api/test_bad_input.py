"""Bad input gets a clear problem, never a 500, and stores nothing."""

import base64
import gzip
import json
import tempfile
import tracemalloc

import cv2
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.calls import enrol, everyone, ok, refused, send
from tests.pictures import blank, declaring, encoded, picture, texture

JSON = {"content-type": "application/json"}


@pytest.fixture
def http(start):
    return start(profile="classic")


def test_files_that_are_no_photo(http):
    enrol(http, "ann", 0)
    cut_short = [picture(0)[:3000], encoded(texture(0), "JPEG")[:2000]]
    for image in (b"", b"%PDF-1.7 not a photo", *cut_short):
        for route, options in [
            ("/enroll", {"person_id": "b"}),
            ("/verify", {"person_id": "ann"}),
            ("/detect", {}),
        ]:
            refused(send(http, route, image, **options), 422, "invalid_image")
        refused(http.post("/identify", content=image), 422, "invalid_image")
    assert len(everyone(http)) == 1


def test_a_blank_frame_has_no_face(http):
    assert "detect=false" in refused(send(http, "/enroll", blank(), person_id="a"), 422, "no_face")["detail"]
    refused(send(http, "/identify", blank()), 422, "no_face")
    assert ok(send(http, "/detect", blank())) == {"faces": []}


def test_a_bad_option_is_named(http):
    for options in [
        {"treshold": 5},
        *({"threshold": value} for value in ("abc", "nan", "inf", -1, 1e9)),
        *({"top_k": value} for value in (0, 101, 1.5)),
        *({"box": value} for value in ("1,2,3", "1,2,0,4", "a,b,c,d")),
        {"box": "1,2,3,4", "detect": False},
        {"detect": "maybe"},
        {"collection": "a/b"},
    ]:
        for response in (
            send(http, "/identify", picture(0), **options),
            http.post("/identify", content=picture(0), params=options),
        ):
            assert next(iter(options)) in refused(response, 422, "invalid_request")["detail"]
    assert "0 to 256" in send(http, "/identify", picture(0), threshold=300).json()["detail"]
    refused(send(http, "/identify", picture(0), collection="nope"), 404, "collection_not_found")


def test_an_option_given_twice_must_agree(http):
    text = base64.b64encode(picture(0)).decode()
    for response in (
        send(http, "/identify?threshold=1", picture(0), threshold=2),
        http.post("/identify?threshold=1&threshold=2", content=picture(0)),
        http.post(
            "/identify", content=f'{{"image": "{text}", "threshold": 1, "threshold": 2}}', headers=JSON
        ),
    ):
        assert "threshold" in refused(response, 422, "invalid_request")["detail"]


def test_bad_enrolment_fields(http):
    for options in [
        *(
            {"person_id": value}
            for value in ("", " ", ".", "..", "a\x00b", "a\nb", "M\ufffdller", "\u200b", "x" * 129)
        ),
        *({"metadata": value} for value in ("[1]", "{", '{"a": NaN}', '{"a": "\\ud800"}', "[" * 5000)),
        {"metadata": json.dumps({"a": "x" * 17_000})},
        {"metadata": '{"a":' * 9 + "1" + "}" * 9},
        *(
            {"expires_at": value}
            for value in ("2999-01-01T00:00", "2001-01-01T00:00Z", "9999-12-31T23:59-05:00")
        ),
    ]:
        response = send(http, "/enroll", picture(0), **{"person_id": "ann", "detect": False, **options})
        assert next(iter(options)) in refused(response, 422, "invalid_request")["detail"]
    assert everyone(http) == []


def test_bad_bodies_are_never_echoed(http):
    text = base64.b64encode(picture(0)).decode()
    for body, code in [
        ({"image": text + "!"}, "invalid_image"),
        ({"image": "file:///photo.jpg"}, "invalid_image"),
        ({"image": 5}, "invalid_request"),
        ({"photo": text}, "invalid_request"),
        ({"image": text, "threshold": text}, "invalid_request"),
        ({"image": text, "threshold": True}, "invalid_request"),
        ({"image": text, "\ud800": 1}, "invalid_request"),
        ({}, "invalid_request"),
        ([text], "invalid_request"),
    ]:
        response = http.post("/identify", content=json.dumps(body), headers=JSON)
        refused(response, 422, code)
        assert text[:40] not in response.text
    refused(http.post("/identify", content=picture(0), headers=JSON), 422, "invalid_request")
    refused(http.post("/compare", content=picture(0)), 422, "invalid_request")
    assert (
        "file"
        in refused(http.post("/identify", files={"file": picture(0)}), 422, "invalid_request")["detail"]
    )


def test_a_multipart_body_cut_short_loses_no_option(http):
    whole = http.build_request(
        "POST", "/identify", files=[("image", picture(0)), ("threshold", (None, "0.001"))]
    )
    headers = {"content-type": whole.headers["content-type"]}
    refused(http.post("/identify", content=whole.read()[:-40], headers=headers), 422, "invalid_request")
    refused(
        http.post("/identify", content=b"x", headers={"content-type": "multipart/form-data"}),
        422,
        "invalid_request",
    )


@pytest.mark.parametrize(
    ("encoding", "person_id"),
    [(b"8bit", "Zoë".encode()), (b"Base64", b"Wm/Dqw==\r\n")],
)
def test_a_form_built_by_hand_or_by_a_mail_library_is_read(http, encoding, person_id):
    parts = [
        b"name=person_id\r\nContent-Transfer-Encoding: " + encoding + b"\r\n\r\n" + person_id,
        b'name="image"; filename="C:\\\x8e\xca\x90\x5e.png"\r\n\r\n' + picture(0),  # Shift JIS
    ]
    body = b"".join(b"--b\r\ncontent-disposition:form-data;" + part + b"\r\n" for part in parts) + b"--b--"
    headers = {"content-type": 'Multipart/Form-Data; charset=utf-8; boundary="b"'}
    reply = ok(http.post("/enroll?detect=false", content=body, headers=headers), 201)
    assert (reply["person_id"], reply["sample_count"]) == ("Zoë", 1)


def java_form(http, headers, person_id, boundary="===1700000000000==="):
    """Enrol as the common recipe for HttpURLConnection does, which leaves its boundary unquoted."""
    parts = [
        b'name="person_id"\r\n' + headers.encode() + b"\r\n\r\n" + person_id,
        b'name="image"; filename="a.png"\r\nContent-Transfer-Encoding: binary\r\n\r\n' + picture(0) + b"\r\n",
    ]
    line = f"--{boundary}".encode()
    body = b"".join(line + b"\r\nContent-Disposition: form-data; " + part + b"\r\n" for part in parts)
    kind = {"content-type": f"multipart/form-data; boundary={boundary}; charset=UTF-8"}
    return http.post("/enroll?detect=false", content=body + line + b"--\r\n", headers=kind)


@pytest.mark.parametrize("boundary", ["===1700000000000===", "----=_Part_0_1.2", "a/b:c?(d),e", "*****"])
def test_a_boundary_needs_no_quotes(http, boundary):
    assert ok(java_form(http, "Content-Type: text/plain", b"ann", boundary), 201)["person_id"] == "ann"


@pytest.mark.parametrize(
    ("label", "codec", "name"),
    [
        ("ISO-8859-1", "latin-1", "José"),
        ('"windows-1252"', "cp1252", "O\u2019Neil"),
        ("Shift_JIS", "shift_jis", "山田"),
        ("UTF-16", "utf-16", "José"),
        ("US-ASCII", "utf-8", "José"),
        ("unicode_escape", "utf-8", "a\\x41"),
    ],
)
def test_a_part_is_read_in_its_own_character_set(http, label, codec, name):
    response = java_form(http, f"Content-Type: text/plain; charset={label}", name.encode(codec))
    assert ok(response, 201)["person_id"] == name


def test_a_url_encoded_form_is_read_in_its_character_set(http):
    body = b"person_id=Jos%E9&detect=false&image=" + base64.urlsafe_b64encode(picture(0))
    headers = {"content-type": "application/x-www-form-urlencoded; charset=ISO-8859-1"}
    assert ok(http.post("/enroll", content=body, headers=headers), 201)["person_id"] == "José"


def test_a_part_that_cannot_be_read_enrols_nobody(http):
    for headers, person_id, cause in [
        ("Content-Transfer-Encoding: quoted-printable", b"Zo=C3=AB", "quoted-printable"),
        ("Content-Type: text/plain", b"Jos\xe9", "UTF-8"),
        ("Content-Type: text/plain; charset=cp999", b"Jos\xe9", "cp999"),
    ]:
        assert cause in refused(java_form(http, headers, person_id), 422, "invalid_request")["detail"]
    assert everyone(http) == []


def test_only_a_field_that_holds_a_photo_is_to_be_renamed(http):
    words = {"name": "ann", "url": "https://example.com/ann.jpg"}
    form = {name: (None, value) for name, value in words.items()}
    text = base64.b64encode(picture(0)).decode()
    for sent in ({"files": form}, {"json": words}, {"data": words}, {"files": form, "params": {"a": "b"}}):
        detail = refused(http.post("/identify", **sent), 422, "invalid_request")["detail"]
        assert detail.startswith("image: missing. Send the photo")
    for sent in (
        {"files": form | {"photo": picture(0)}},
        {"json": words | {"photo": [text]}},
        {"data": words | {"photo": f"data:image/png;base64,{text}"}},
    ):
        assert "Rename the field 'photo' to 'image'" in http.post("/identify", **sent).json()["detail"]


def test_the_frameworks_own_errors_are_problems(http):
    refused(http.get("/nowhere"), 404, "not_found")
    assert "POST" in http.get("/identify").headers["allow"]
    refused(http.get("/identify"), 405, "method_not_allowed")
    for body in (b"{", b"\xff\xfe\xfd", b"[" * 50_000, b"", b'{"\\ud800": 1}'):
        refused(http.post("/collections", content=body, headers=JSON), 422, "invalid_request")
    assert "Content-Type" in http.post("/collections", content='{"name": "a"}').json()["detail"]


def test_a_405_lists_every_method_of_the_path(http):
    for path, methods in [
        ("/people/ann", {"GET", "PATCH", "DELETE"}),
        ("/collections", {"GET", "POST"}),
        ("/identify", {"POST"}),
        ("/docs", {"GET"}),
        ("/console/style.css", {"GET"}),
    ]:
        response = http.put(path)
        refused(response, 405, "method_not_allowed")
        assert set(response.headers["allow"].split(", ")) - {"HEAD"} == methods


def test_info_needs_no_particular_distribution(http, monkeypatch):
    monkeypatch.setattr("importlib.metadata.Distribution.discover", lambda **_: iter(()))
    assert ok(http.get("/info"))["versions"]["opencv"] == cv2.__version__


def test_every_spelling_of_base64_is_the_same_image(http):
    image = picture(0) + bytes(1 + -len(picture(0)) % 3)  # so that it needs padding
    enrol(http, "ann", 0)
    expected, plain = ok(send(http, "/identify", image, detect=False)), base64.b64encode(image).decode()
    for text in (
        base64.urlsafe_b64encode(image).decode(),
        base64.urlsafe_b64encode(image).decode().rstrip("="),
        plain.rstrip("="),
        base64.encodebytes(image).decode(),
        f"data:image/png;base64,{plain}",
        f"data:image/png;base64, {plain}\n",
    ):
        assert ok(http.post("/identify", json={"image": text, "detect": False})) == expected
        assert ok(http.post("/identify?detect=false", files={"image": (None, text)})) == expected
        assert ok(http.post("/identify?detect=false", content=text)) == expected
    empty = dict.fromkeys(("collection", "box", "threshold", "top_k"), "")
    assert ok(http.post("/identify", json={"image": plain, "detect": False, **empty})) == expected
    assert "missing" in refused(http.post("/identify", json={"image": ""}), 422, "invalid_request")["detail"]


def test_a_compressed_body_gets_415(http):
    for route in ("/identify", "/collections"):
        response = http.post(route, content=gzip.compress(b"{}"), headers=JSON | {"content-encoding": "gzip"})
        refused(response, 415, "unsupported_encoding")
    ok(http.post("/detect", content=picture(0), headers={"content-encoding": "identity"}))


def test_a_trailing_comma_is_named(http):
    for route in ("/identify", "/collections"):
        for body in ('{"name": "a",\n}', '{"name": [1, ]}'):
            assert "trailing comma" in http.post(route, content=body, headers=JSON).json()["detail"]
        assert "comma" not in http.post(route, content='{"a": ",}" 1}', headers=JSON).json()["detail"]
    assert "trailing comma" in send(http, "/enroll", picture(0), person_id="a", metadata='{"a": 1,}').text


def test_nested_json_is_refused_before_it_is_built(http):
    def nested(count):
        return "[" + ",".join(["[" * 600 + "]" * 600] * count) + "]"

    escaped = nested(500).replace("[", "\\u005b")
    for method, route, body in [
        ("POST", "/identify", f'{{"image": {nested(2000)}}}'),
        ("POST", "/enroll", f'{{"image": "AAAA", "person_id": "a", "metadata": "{escaped}"}}'),
        ("POST", "/collections", f'{{"name": {nested(200)}}}'),
        ("PATCH", "/people/ann", f'{{"metadata": {{"a": {nested(200)}}}}}'),
    ]:
        tracemalloc.start()
        response = http.request(method, route, content=body, headers=JSON)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        refused(response, 422, "invalid_request")
        assert peak < 8 * len(body) + 1_000_000, route
    assert "20,000 values" in send(http, "/enroll", picture(0), person_id="a", metadata=nested(200)).text


def test_metadata_of_any_depth_is_a_422(http):
    enrol(http, "ann", 0)
    for depth in (9, 100, 300, *range(880, 1000, 3), 5000):
        metadata = '{"a":' + "[" * depth + "]" * depth + "}"
        for response in (
            send(http, "/enroll", picture(0), person_id="ann", metadata=[metadata, metadata]),
            http.patch("/people/ann", content=f'{{"metadata": {metadata}}}', headers=JSON),
        ):
            refused(response, 422, "invalid_request")


def test_a_crash_is_a_problem_without_a_traceback(http, monkeypatch):
    monkeypatch.setattr("app.services.people.list_people", lambda *_: 1 / 0)
    response = http.get("/people")
    assert response.headers["x-request-id"] in refused(response, 500, "internal_error")["detail"]
    assert "division" not in response.text


def test_limits_are_shown_and_kept(start):
    http = start(max_request_bytes=100_000, max_images=2)
    assert ok(http.get("/info"))["limits"]["max_request_bytes"] == 100_000
    refused(http.post("/identify", content=bytes(100_001)), 413, "too_large")
    refused(http.post("/identify", content=(bytes(10_000) for _ in range(11))), 413, "too_large")
    refused(send(http, "/enroll", b"a", b"b", b"c", person_id="ann"), 413, "too_large")


def test_too_many_pixels_are_refused_from_the_header(http):
    for width, height in ((8001, 8000), (10_000, 10_000), (25_000, 20_000)):
        refused(send(http, "/identify", declaring(width, height)), 413, "too_large")


def test_a_large_upload_never_touches_the_disk(http, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", "/no/such/folder")
    image = encoded(texture(0, side=1500), "BMP")
    assert len(image) > 2_000_000
    ok(send(http, "/identify", image, detect=False))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 400), st.binary(min_size=1, max_size=8))
def test_a_damaged_form_never_gives_a_500(http, position, junk):
    request = http.build_request("POST", "/identify", data={"detect": False}, files={"image": picture(0)})
    body = request.read()
    damaged = body[:position] + junk + body[position + len(junk) :]
    response = http.post(
        "/identify", content=damaged, headers={"content-type": request.headers["content-type"]}
    )
    assert response.status_code in (200, 413, 422)


def test_a_url_encoded_form_is_read_like_any_other(http):
    text = base64.b64encode(picture(0)).decode()
    fields = {"person_id": "Søren & co", "detect": False, "box": "", "image": f"data:image/png;base64,{text}"}
    ok(http.post("/enroll", data=fields), 201)
    form = {"content-type": "application/x-www-form-urlencoded"}
    assert "+" in text
    for body in (f"image={text}", picture(0), text):
        found = ok(http.post("/identify?detect=false", content=body, headers=form))
        assert (found["person_id"], found["distance"]) == ("Søren & co", 0)
    assert (
        "Rename" in refused(http.post("/identify", data={"image[]": text}), 422, "invalid_request")["detail"]
    )
    for body in ("image=" + "%2B" * 1_000_001, "image=a&" * 100):
        refused(http.post("/identify", content=body, headers=form), 413, "too_large")
