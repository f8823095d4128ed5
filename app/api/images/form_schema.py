"""How the OpenAPI schema describes the body of an image route."""

from typing import Any

from app.schemas.options import ImageOptions

Schema = dict[str, Any]

_FILE = {"type": "string", "format": "binary"}


def image_body(model: type[ImageOptions]) -> Schema:
    """Return the `openapi_extra` of a route that takes these options.

    It lists the form alone. Swagger UI garbles a second body type, and openapi-python-client cannot load one.
    """
    options = model.model_json_schema()
    required = [*model.image_fields, *options.get("required", [])]
    fields = sorted(options["properties"].items(), key=lambda item: item[0] not in required)
    several = {"type": "array", "items": _FILE, "description": model.many_images}
    image = several if model.many_images else _FILE
    form = {
        "type": "object",
        "properties": dict.fromkeys(model.image_fields, image) | {name: _field(one) for name, one in fields},
        "required": required,
        "additionalProperties": False,
    }
    return {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": form}}}}


def _field(option: Schema) -> Schema:
    """Describe an option as a form's field, where all but numbers and booleans are text."""
    kinds = [kind for kind in option.get("anyOf", [option]) if kind.get("type") != "null"]
    field = {"type": "string"}
    if len(kinds) == 1 and kinds[0].get("type") in ("boolean", "integer", "number"):
        field = {key: kinds[0][key] for key in ("type", "minimum", "maximum") if key in kinds[0]}
    # Without an empty example, Swagger UI would fill the field with 0, true or "string", and send that.
    return field | {"description": option.get("description", ""), "examples": [""]}
