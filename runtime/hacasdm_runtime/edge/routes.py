"""The edge's HTTP interface. docs/edge.md lists the requests."""

import asyncio
import time
from pathlib import Path
from typing import Annotated, Any

import msgspec
from aiohttp import web

from hacasdm_runtime.console import to_json
from hacasdm_runtime.edge.gate import MAX_BODY_BYTES, REQUEST_S, Gate, Handler
from hacasdm_runtime.edge.pages import build_page
from hacasdm_runtime.edge.state import EdgeState
from hacasdm_runtime.errors import InputError
from hacasdm_runtime.link.packets import printable
from hacasdm_runtime.updates.assignment import DIGEST
from hacasdm_runtime.updates.client import NOTE_CHARACTERS
from hacasdm_runtime.updates.logs import LOG_NAME
from hacasdm_runtime.updates.stored import read_json


class _CheckIn(msgspec.Struct):
    note: Annotated[str, msgspec.Meta(max_length=NOTE_CHARACTERS)]


def make_app(state: EdgeState, gate: Gate) -> web.Application:
    """The application, with every route behind the gate."""
    app = web.Application(middlewares=[gate.admit, _explain], client_max_size=MAX_BODY_BYTES + 1)
    routes = _Routes(state)
    app.add_routes(
        [
            web.get("/", routes.page),
            web.get("/v1/site", routes.layout),
            web.get("/v1/swarm", routes.swarm),
            web.get("/v1/assignment", routes.assignment),
            web.post("/v1/drones/{id:[0-9]{1,3}}", routes.check_in),
            web.get(f"/v1/bundles/{{digest:{DIGEST}}}", routes.bundle),
            web.get("/v1/logs", routes.logs),
            web.get(f"/v1/logs/{{name:{LOG_NAME}}}", routes.log),
            web.put(f"/v1/logs/{{name:{LOG_NAME}}}", routes.append_log),
        ]
    )
    return app


class _Routes:
    def __init__(self, state: EdgeState) -> None:
        self._state = state
        self._ids = {drone.id for drone in state.site.fleet.drones}
        self._page, self._page_headers = build_page("page.html", "map.js", "page.js")

    async def page(self, request: web.Request) -> web.Response:
        return web.Response(text=self._page, headers=self._page_headers)

    async def layout(self, request: web.Request) -> web.Response:
        return _json(self._state.layout())

    async def swarm(self, request: web.Request) -> web.Response:
        try:
            since_s = float(request.query.get("since", 0))
        except ValueError:
            raise web.HTTPBadRequest(text="since must be the moment_s of an earlier reply") from None
        return _json(self._state.swarm(time.monotonic(), since_s))

    async def assignment(self, request: web.Request) -> web.Response:
        return _json(self._state.store.signed())

    async def check_in(self, request: web.Request) -> web.Response:
        drone_id = self._known(request.match_info["id"])
        try:
            note = read_json(await _body(request), _CheckIn, "the request").note
        except InputError as error:
            raise web.HTTPBadRequest(text=str(error)) from None
        self._state.notes[drone_id] = printable(note.encode())
        return _json(self._state.store.signed())

    async def bundle(self, request: web.Request) -> web.FileResponse:
        return _file(self._state.store.path_of(request.match_info["digest"]))

    async def logs(self, request: web.Request) -> web.Response:
        return _json(await asyncio.to_thread(self._state.logbook.count))

    async def log(self, request: web.Request) -> web.FileResponse:
        return _file(self._state.logbook.folder / request.match_info["name"])

    async def append_log(self, request: web.Request) -> web.Response:
        name, offset = request.match_info["name"], request.query.get("offset", "")
        drone_id = self._known(name.removeprefix("drone").partition("-")[0])
        if not (offset.isdecimal() and len(offset) < 16):
            raise web.HTTPBadRequest(text="offset must be a number of bytes")
        piece = await _body(request)
        try:
            return _json(await asyncio.to_thread(self._state.logbook.append, drone_id, name, int(offset), piece))
        except OSError as error:
            raise web.HTTPInsufficientStorage(text=error.strerror) from None

    def _known(self, drone_id: str) -> int:
        if int(drone_id) not in self._ids:
            raise web.HTTPNotFound(text=f"its fleet has no drone {drone_id}")
        return int(drone_id)


@web.middleware
async def _explain(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Name what is wrong with the store, to whoever asked."""
    try:
        return await handler(request)
    except InputError as error:
        raise web.HTTPInternalServerError(text=str(error)) from None


async def _body(request: web.Request) -> bytes:
    try:
        async with asyncio.timeout(REQUEST_S):
            return await request.read()
    except (TimeoutError, ConnectionError):
        raise web.HTTPRequestTimeout(text=f"the body did not arrive within {REQUEST_S:g} s") from None


def _json(value: Any) -> web.Response:
    return web.json_response(text=to_json(value), headers={"Cache-Control": "no-store"})


def _file(path: Path) -> web.FileResponse:
    if not path.is_file():
        raise web.HTTPNotFound(text="it has no such file")
    return web.FileResponse(path, headers={"Content-Type": "application/octet-stream"})
