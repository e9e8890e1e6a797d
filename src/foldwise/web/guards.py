"""Answer only the tool's own page, and take only so much from it."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = "127.0.0.1"

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class OwnPageOnly:
    """Middleware that refuses other sites.

    Any page in the user's browser can send requests to loopback. Its ``Origin`` gives it away, or
    its ``Host`` does if it has pointed its own name at this machine.
    """

    def __init__(self, app: ASGIApp, port: int) -> None:
        suffix = "" if port == 80 else f":{port}"
        self._app, self._hosts = app, (LOOPBACK + suffix, "localhost" + suffix)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = f"foldwise answers only its own page, at http://{self._hosts[0]}/"
        app = self._app if self._is_own(Headers(scope=scope)) else PlainTextResponse(refusal, 403)
        await app(scope, receive, send_with_headers)

    def _is_own(self, headers: Headers) -> bool:
        host = headers.get("host")
        return host in self._hosts and headers.get("origin") in (None, f"http://{host}")


async def body_within(request: Request, most: int, refusal: str) -> bytes:
    """A request's body, which is refused as soon as it is known to exceed ``most`` bytes."""
    if int(request.headers.get("content-length", 0)) > most:
        raise HTTPException(413, refusal)
    parts, size = [], 0
    async for part in request.stream():
        parts.append(part)
        size += len(part)
        if size > most:
            raise HTTPException(413, refusal)
    return b"".join(parts)
