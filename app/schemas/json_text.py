"""Reading JSON from callers at a bounded cost, with errors that say what to correct."""

import json
import re
from itertools import islice
from typing import Any

# Parsing turns each value into an object many times its size, so their number is capped beforehand.
_MAX_VALUES = 20_000
# One emoji makes Python keep every character of its string in four bytes. A photo's base64 has none.
_MAX_WIDE_BYTES = 4 * 2**20
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_WIDE_ESCAPE = re.compile(rb"\\u(?!00)")
_TRAILING_COMMA = re.compile(r",\s*[\]}]")


def parse_json(text: bytes, **options: Any) -> Any:
    """Parse `text` as `json.loads` does. The ValueError for a bad one completes "The text ..."."""
    # Every value but the first follows a comma or an opening bracket.
    if len(text) > _MAX_VALUES and sum(map(text.count, b",[{")) > _MAX_VALUES:
        raise ValueError(f"holds over {_MAX_VALUES:,} values, or is not JSON")
    if len(text) > _MAX_WIDE_BYTES and _is_wide(text):
        strings = (found[0] for found in islice(_STRING.finditer(text), 2 * _MAX_VALUES))
        if sum(map(len, filter(_is_wide, strings))) > _MAX_WIDE_BYTES:
            raise ValueError(f"holds over {_MAX_WIDE_BYTES // 2**20} MiB of text that is not base64")
    try:
        return json.loads(text, **options)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        # Some versions of Python point at the comma, and others at the bracket after it.
        comma = error.doc.rfind(",", 0, error.pos + 1)
        if comma >= 0 and (found := _TRAILING_COMMA.match(error.doc, comma)) and found.end() > error.pos:
            raise ValueError(f"is not well-formed JSON: remove the trailing comma near {where}") from None
        raise ValueError(f"is not well-formed JSON: see {where}") from None
    except RecursionError:
        raise ValueError("is nested too deeply") from None
    except ValueError:
        raise ValueError("is not JSON in UTF-8") from None


def _is_wide(text: bytes) -> bool:
    return not text.isascii() or (b"\\" in text and bool(_WIDE_ESCAPE.search(text)))
