"""The routes. Whatever takes work runs on a thread, so that the server always answers."""

import asyncio
from collections.abc import Awaitable, Callable
from importlib.resources import files
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, JSONResponse, Response, StreamingResponse
from starlette.routing import Route
from starlette.types import ASGIApp

from foldwise.report import content_security_policy, static
from foldwise.web import views
from foldwise.web.downloads import FILES
from foldwise.web.form import Form, Refusal
from foldwise.web.guards import OwnPageOnly, body_within
from foldwise.web.job import Job
from foldwise.web.limits import Limits
from foldwise.web.runs import Run, Worker
from foldwise.web.shelf import Shelf
from foldwise.web.uploads import SAMPLE_NAME, Reader, Upload

Answer = TypeVar("Answer")

_STATIC_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_LONGEST_NAME = 255


def make_app(port: int, limits: Limits) -> ASGIApp:
    """The tool, for a server on ``port`` of loopback."""
    tool = _Tool(limits)
    routes = [
        Route("/", tool.page),
        Route("/sample", tool.sample_file),
        Route("/sample", tool.take_sample, methods=["POST"]),
        Route("/files", tool.upload, methods=["POST"]),
        Route("/files/{file}/read", tool.read, methods=["POST"]),
        Route("/files/{file}/check", tool.check, methods=["POST"]),
        Route("/files/{file}/run", tool.start, methods=["POST"]),
        Route("/runs/{run}", tool.status),
        Route("/runs/{run}/cancel", tool.cancel, methods=["POST"]),
        Route("/runs/{run}/{download}", tool.download),
        *_static_routes(),
    ]
    refusals = (HTTPException, Refusal, ClientDisconnect)
    app = Starlette(routes=routes, exception_handlers=dict.fromkeys(refusals, _refuse))
    return OwnPageOnly(app, port)


class _Tool:
    def __init__(self, limits: Limits) -> None:
        self._limits, self._reader, self._worker = limits, Reader(limits), Worker(limits.seconds)
        bounds = limits.kept, limits.kept_bytes
        self._uploads = Shelf[Upload](*bounds, gone="That file is no longer kept. Add it again.")
        self._runs = Shelf[Run](*bounds, gone="That run is no longer kept. Run it again.")
        # One at a time, since each may fill much of the memory.
        self._receiving, self._reading = asyncio.Lock(), asyncio.Lock()

    def page(self, request: Request) -> Response:
        return HTMLResponse(views.page(self._limits))

    def sample_file(self, request: Request) -> Response:
        return Response(Upload.sample().data, headers=_saved_as(SAMPLE_NAME), media_type="text/csv")

    def take_sample(self, request: Request) -> Response:
        return JSONResponse({**self._keep(Upload.sample()), "settings": views.sample_settings()})

    async def upload(self, request: Request) -> Response:
        name = request.query_params.get("name", "")[:_LONGEST_NAME] or "table.csv"
        most = self._limits.upload_bytes
        async with self._receiving:
            data = await body_within(request, most, views.too_large(self._limits))
        return JSONResponse(self._keep(Upload(name, data)))

    async def read(self, request: Request) -> Response:
        return JSONResponse(await self._answer(request, self._describe_file))

    async def check(self, request: Request) -> Response:
        return JSONResponse(await self._answer(request, self._describe_job))

    async def start(self, request: Request) -> Response:
        run = self._worker.start(await self._answer(request, self._job_to_run))
        return JSONResponse({"run": self._runs.put(run)})

    async def status(self, request: Request) -> Response:
        return JSONResponse(self._runs.get(request.path_params["run"]).status())

    async def cancel(self, request: Request) -> Response:
        self._runs.get(request.path_params["run"]).cancel()
        return await self.status(request)

    async def download(self, request: Request) -> Response:
        run, name = self._runs.get(request.path_params["run"]), request.path_params["download"]
        if run.downloads is None or name not in FILES:
            raise HTTPException(404, "The run has no such download.")
        media_type, write = FILES[name]
        headers = {} if "inline" in request.query_params else _saved_as(f"foldwise-{name}")
        # The sandbox keeps the report's scripts from the tool, even in a tab of its own.
        headers["Content-Security-Policy"] = (
            f"{content_security_policy()}; frame-ancestors 'self'; sandbox allow-scripts"
        )
        return StreamingResponse(write(run.downloads), headers=headers, media_type=media_type)

    def _keep(self, upload: Upload) -> dict[str, Any]:
        return {"file": self._uploads.put(upload), "name": upload.name}

    async def _answer(self, request: Request, work: Callable[[Upload, Form], Answer]) -> Answer:
        upload = self._uploads.get(request.path_params["file"])
        form = _form(await body_within(request, self._limits.form_bytes, "The form is too long."))
        async with self._reading:
            return await run_in_threadpool(work, upload, form)

    def _job(self, upload: Upload, form: Form) -> Job:
        return Job.of(form, upload.name, self._reader.read(upload, form), self._limits)

    def _job_to_run(self, upload: Upload, form: Form) -> Job:
        job = self._job(upload, form)
        upload.note_run(job.table.configurations)
        return job

    def _describe_file(self, upload: Upload, form: Form) -> dict[str, Any]:
        try:
            return views.reading(upload, self._reader.read(upload, form))
        except Refusal:  # The check that follows says why.
            return views.reading(upload, None)

    def _describe_job(self, upload: Upload, form: Form) -> dict[str, Any]:
        # Half-typed forms are the usual case, so their faults are an answer and no failure.
        try:
            return {"errors": {}, **views.preview(upload, self._job(upload, form))}
        except Refusal as refusal:
            return {"errors": refusal.errors}


def _form(body: bytes) -> Form:
    """The form is sent as a browser would send it: ``train=5y&test=1y``."""
    return Form(dict(parse_qsl(body.decode(errors="replace"), keep_blank_values=True)))


def _saved_as(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"'}


def _static_routes() -> list[Route]:
    """A route for each file that ships, so that no request is ever turned into a path."""
    shipped = {
        file.name: file.read_bytes() for file in files("foldwise.web").joinpath("static").iterdir()
    }
    shipped["base.css"] = static("base.css").encode()
    return [
        Route(f"/static/{name}", _constant(content, _STATIC_TYPES[suffix]))
        for name, content in shipped.items()
        if (suffix := name.rpartition(".")[2]) in _STATIC_TYPES
    ]


def _constant(content: bytes, media_type: str) -> Callable[[Request], Awaitable[Response]]:
    async def respond(request: Request) -> Response:
        return Response(content, media_type=media_type)

    return respond


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, Refusal):
        return JSONResponse({"errors": error.errors}, 422)
    if isinstance(error, HTTPException):
        return JSONResponse({"message": error.detail}, error.status_code, error.headers)
    return Response(status_code=400)  # The page went away in mid-upload.
