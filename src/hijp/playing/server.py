"""The page's files, and a WebSocket for each open page. Only the loopback address and its own page are served."""

import json
import logging
import re
import socket
import threading
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path

from websockets import ConnectionClosed, Headers, Request, Response
from websockets.sync.server import Server, ServerConnection, serve

from hijp.core.errors import HijpError
from hijp.core.progress import log
from hijp.playing.messages import Stage

MAX_MESSAGE_BYTES = 16_384
_PAGE = Path(__file__).with_name("page")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_FILES = {f"/{file.name}": file for file in _PAGE.iterdir() if file.suffix in _TYPES} | {"/": _PAGE / "index.html"}
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")  # A tunnel may change the port.
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
    "Connection": "close",
}
_PATIENCE_S = 2  # Browsers open spare connections and leave them silent, and stopping waits for those.


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        cause = "is not allowed" if isinstance(error, PermissionError) else "is in use"
        raise HijpError(f"Port {port} {cause}. Choose another with --port, or any free one with --port 0.") from error


def open_server(stage: Stage, listener: socket.socket) -> Server:
    """A server that awaits `serve_forever`. Each page has a thread, and they take turns with the model."""
    turn = threading.Lock()

    def converse(page: ServerConnection) -> None:
        with suppress(ConnectionClosed):
            page.send(json.dumps(stage.about))
            answer = stage.visit()
            for message in page:
                try:
                    with turn:
                        reply = json.dumps(answer(message), allow_nan=False)
                except HijpError as error:
                    reply = json.dumps({"error": str(error)})
                except Exception as error:  # A user's own simulator may raise anything.
                    log.exception("The page's request failed.")
                    reply = json.dumps({"error": f"That failed ({error!r}). The terminal has the details."})
                page.send(reply)

    return serve(
        converse,
        sock=listener,
        process_request=_route,
        compression=None,
        max_size=MAX_MESSAGE_BYTES,
        open_timeout=_PATIENCE_S,
        close_timeout=_PATIENCE_S,
        logger=logging.Logger("connections", logging.CRITICAL),  # A visitor's faults are told to the visitor.
    )


def _route(connection: ServerConnection, request: Request) -> Response | None:
    """A refusal or a file, or None to open the WebSocket."""
    if not _is_own(request.headers):
        return connection.respond(HTTPStatus.FORBIDDEN, "Open the address that hijp play printed.\n")
    if (path := request.path.partition("?")[0]) == "/socket":
        return None
    if path not in _FILES:
        return connection.respond(HTTPStatus.NOT_FOUND, "There is no such page. Open /.\n")
    body, kind = _FILES[path].read_bytes(), _TYPES[_FILES[path].suffix]
    content = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body))}
    return Response(HTTPStatus.OK, "OK", Headers(_HEADERS | content), body)


def _is_own(headers: Headers) -> bool:
    """A foreign Host is another site's name pointed at this machine. A link from elsewhere may lead here."""
    host, origin, site, mode = (
        ",".join(headers.get_all(name)) for name in ("Host", "Origin", "Sec-Fetch-Site", "Sec-Fetch-Mode")
    )
    is_embedded = site not in ("", "none", "same-origin") and mode != "navigate"
    return bool(_OWN_HOST.fullmatch(host)) and origin in ("", f"http://{host}") and not is_embedded
