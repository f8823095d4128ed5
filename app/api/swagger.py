"""The Swagger UI page, on the files that fastapi-offline serves."""

from fastapi import FastAPI, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse

FILES = "/static-offline-docs"
_OPTIONS = {"tryItOutEnabled": True, "persistAuthorization": True, "validatorUrl": None}
# Swagger UI would keep the key for good in localStorage. This keeps it in the tab, as the console does.
_KEEP_IN_TAB = b"<script>Object.defineProperty(window, 'localStorage', {value: sessionStorage})</script>"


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
        return HTMLResponse(bytes(page.body).replace(b"</head>", _KEEP_IN_TAB + b"</head>"))

    app.add_route("/docs", swagger_ui, methods=["GET"], include_in_schema=False)
