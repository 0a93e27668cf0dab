"""The interactive reference at /docs: Swagger UI, with nothing from outside."""

from fastapi import FastAPI
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<title>Earmark</title>
<link rel="stylesheet" href="docs/swagger-ui.css">
<link rel="icon" href="docs/favicon.png">
<div id="reference"></div>
<script src="docs/swagger-ui-bundle.js"></script>
<script>
SwaggerUIBundle({
  url: "openapi.json",
  dom_id: "#reference",
  deepLinking: true,
  tryItOutEnabled: true,
  validatorUrl: null,
  // It would send each blank box as an empty field, which is refused.
  requestInterceptor(request) {
    for (const [name, value] of request.body instanceof FormData ? [...request.body] : []) {
      if (value === "" && request.body.getAll(name).length === 1) request.body.delete(name);
    }
    return request;
  },
});
</script>
"""


def add_to(app: FastAPI) -> None:
    @app.get("/docs", include_in_schema=False)
    async def reference() -> HTMLResponse:
        return HTMLResponse(_PAGE)

    app.mount("/docs", StaticFiles(packages=[("fastapi_offline", "static")]))
