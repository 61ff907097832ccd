"""The pages for people, with every asset served from here."""

import hashlib
from pathlib import Path

from fastapi import FastAPI, Response
from fastapi.responses import FileResponse, HTMLResponse
from fastapi.staticfiles import StaticFiles
from starlette.types import Scope

_STATIC = Path(__file__).parent / "static"


class _UnchangingFiles(StaticFiles):
    """Their address changes with their content, so a browser may keep them. They hold no patient data."""

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers["Cache-Control"] = "max-age=31536000, immutable"
        return response


def install(app: FastAPI) -> None:
    assets = _STATIC / "review"
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in sorted(assets.glob("*.*")))).hexdigest()
    address = f"static/review-{digest[:12]}"
    page = (_STATIC / "index.html").read_text("utf-8").replace("static/review", address)

    app.mount(f"/{address}", _UnchangingFiles(directory=assets))
    app.mount("/static/swagger", StaticFiles(packages=[("fastapi_offline", "static")]))
    app.mount("/static", StaticFiles(directory=_STATIC))

    @app.get("/", include_in_schema=False)
    async def review() -> HTMLResponse:
        return HTMLResponse(page)

    @app.get("/docs", include_in_schema=False)
    async def docs() -> FileResponse:
        return FileResponse(_STATIC / "docs.html")
