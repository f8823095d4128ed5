"""The Swagger UI page, on the files that fastapi-offline serves."""

from fastapi import FastAPI, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse

FILES = "/static-offline-docs"
_OPTIONS = {"tryItOutEnabled": True, "persistAuthorization": True, "validatorUrl": None}
# Swagger UI would keep the key for good in localStorage. This keeps it in the tab, as the console does.
_KEEP_IN_TAB = b"<script>Object.defineProperty(window, 'localStorage', {value: sessionStorage})</script>"
# Swagger UI's own file fields forget what they show, yet still send it. This is one native field for all of
# a property's files, which always shows those that will be sent.
_FILE_FIELDS = b"""
    plugins: [{wrapComponents: {JsonSchemaForm: (Original, {React, Im}) => (props) => {
        const many = props.schema?.getIn?.(["items", "format"]) === "binary";
        if (!many && props.schema?.get?.("format") !== "binary") return React.createElement(Original, props);
        const held = new DataTransfer();
        for (const file of Im.List.isList(props.value) ? props.value : [props.value])
            if (file instanceof File) held.items.add(file);
        return React.createElement("input", {
            type: "file",
            multiple: many,
            className: props.errors?.size ? "invalid" : "",
            ref: (input) => input && (input.files = held.files),
            onChange: ({target: {files}}) =>
                props.onChange(many && files.length ? Im.List([...files]) : files[0]),
        });
    }}}],
"""


def serve_swagger_ui(app: FastAPI) -> None:
    """Add the page /docs, which loads nothing from other hosts."""

    async def swagger_ui(request: Request) -> Response:
        root = request.scope.get("root_path", "")
        page = get_swagger_ui_html(
            openapi_url=f"{root}{app.openapi_url}",
            title=f"{app.title} - Swagger UI",
            swagger_js_url=f"{root}{FILES}/swagger-ui-bundle.js",
            swagger_css_url=f"{root}{FILES}/swagger-ui.css",
            swagger_favicon_url=f"{root}{FILES}/favicon.png",
            swagger_ui_parameters=_OPTIONS,
        )
        html = bytes(page.body).replace(b"</head>", _KEEP_IN_TAB + b"</head>")
        return HTMLResponse(html.replace(b"presets:", _FILE_FIELDS + b"presets:"))

    app.add_route("/docs", swagger_ui, methods=["GET"], include_in_schema=False)
