"""Short ways to call the API, through any httpx client."""

from urllib.parse import quote

from tests.pictures import picture

ODD_IDS = [
    "a/b",
    "[test]",
    "?",
    "50%",
    "José",
    "李雷",
    "007",
    "a/.../b",
    "#x y+z",
    "<img src=x>",
    "x'; --",
    "a\\b",
]


def send(http, route, *images, headers=None, **options):
    """A multipart request. An image is bytes or a path."""
    files = [
        ("image", ("photo", image if isinstance(image, bytes) else image.read_bytes())) for image in images
    ]
    return http.post(route, files=files, data=options, headers=headers)


def ok(response, status=200):
    assert response.status_code == status, response.text
    return response.json() if response.content else None


def refused(response, status, code):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert (problem["code"], problem["status"]) == (code, status), problem
    return problem


def enrol(http, person_id, person, photos=(0,), **options):
    """Enrol a made-up person."""
    images = [picture(person, photo) for photo in photos]
    return ok(send(http, "/enroll", *images, person_id=person_id, detect=False, **options), 201)


def identify(http, person, photo=99, **options):
    return ok(send(http, "/identify", picture(person, photo), detect=False, **options))


def person_path(person_id):
    return f"/people/{quote(person_id, safe='')}"


def everyone(http, **params):
    people, cursor = [], ""
    while cursor is not None:
        page = ok(http.get("/people", params={**params, "cursor": cursor}))
        people, cursor = people + page["items"], page["next_cursor"]
    return people
