"""The cost of reading a large JSON body."""

import json
import tracemalloc
from contextlib import suppress

import pytest

from app.schemas.json_text import parse_json

SIZE = 6_000_000


@pytest.mark.parametrize("escaped", [False, True])
@pytest.mark.parametrize("parts", [1, 100])
def test_emoji_do_not_multiply_a_bodys_memory(escaped, parts):
    text = json.dumps({"image": ["A" * (SIZE // parts) + "😀"] * parts}, ensure_ascii=escaped).encode()
    tracemalloc.start()
    with suppress(ValueError):
        parse_json(text)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * SIZE


@pytest.mark.parametrize("escaped", [False, True])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_large_photo_may_come_with_any_name(escaped, encoding):
    document = {"person_id": '李 "😀\\', "image": "A" * SIZE + "+"}
    text = json.dumps(document, ensure_ascii=escaped).replace("+", "\\u002B")  # as .NET writes it
    assert parse_json(text.encode(encoding)) == document
