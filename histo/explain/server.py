"""The viewer's web server. Slides are patient data, so it answers only the user who started it."""

import json
import re
import secrets
import sys
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from socketserver import TCPServer
from typing import Any

from histo.explain.catalogue import Catalogue, NotFoundError
from labels.core.errors import GenoslideError, UsageError
from labels.core.progress import warn

LOOPBACK = "127.0.0.1"
# Any port passes, since an SSH tunnel may change it; a name that an attacker's DNS serves does not.
LOCAL_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d{1,5})?", re.IGNORECASE)
STATIC = {
    "index.html": "text/html; charset=utf-8",
    "viewer.css": "text/css; charset=utf-8",
    "viewer.js": "text/javascript; charset=utf-8",
    "openseadragon.min.js": "text/javascript; charset=utf-8",
}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: blob:; worker-src blob:; "
    "style-src 'self' 'unsafe-inline'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
TEXT = "text/plain; charset=utf-8"


class ViewerServer(ThreadingHTTPServer):
    """Runs in a thread from the moment it is made."""

    def __init__(self, catalogue: Catalogue, port: int) -> None:
        try:
            super().__init__((LOOPBACK, port), _Handler)
        except OSError as error:
            raise UsageError(
                f"Port {port} cannot be used ({error.strerror}).\nChoose another --port, or leave it out."
            ) from error
        self.catalogue = catalogue
        # Everyone logged in to a cluster node shares its loopback; only this user sees the key.
        self.key = secrets.token_urlsafe(16)
        self.url = f"http://{LOOPBACK}:{self.server_address[1]}/{self.key}/"
        self.thread = threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True)
        self.thread.start()

    def server_bind(self) -> None:
        # HTTPServer's own would ask DNS for the machine's name.
        TCPServer.server_bind(self)

    def handle_error(self, request: Any, client_address: Any) -> None:
        # Browsers drop the tiles that they have panned past.
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def __exit__(self, *failure: object) -> None:
        self.close()


class _Handler(BaseHTTPRequestHandler):
    server: ViewerServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        key, slash, path = self.path.partition("?")[0].removeprefix("/").partition("/")
        if not LOCAL_HOST.fullmatch(self.headers.get("Host", "")):
            self._send(HTTPStatus.FORBIDDEN, TEXT, b"The viewer answers only as 127.0.0.1 or localhost.")
        elif not (slash and secrets.compare_digest(key.encode(), self.server.key.encode())):
            self._send(HTTPStatus.FORBIDDEN, TEXT, b"Open the whole address that `histo view` printed.")
        else:
            self._answer(path or "index.html")

    def _answer(self, path: str) -> None:
        try:
            self._send(HTTPStatus.OK, *self._content(path))
        except NotFoundError:
            self._send(HTTPStatus.NOT_FOUND, TEXT, b"There is nothing at this address.")
        except (GenoslideError, FileNotFoundError, PermissionError) as error:
            warn(str(error))
            self._send(HTTPStatus.UNPROCESSABLE_ENTITY, TEXT, str(error).encode(errors="replace"))

    def _content(self, path: str) -> tuple[str, bytes]:
        """No part of an address is ever used as a path: slides go by their number in the list."""
        catalogue = self.server.catalogue
        if path in STATIC:
            return STATIC[path], (files("histo.explain") / "viewer_files" / path).read_bytes()
        if path == "slides.json":
            return "application/json", json.dumps(catalogue.listing()).encode()
        if match := re.fullmatch(r"slides/(\d{1,9})\.json", path):
            return "application/json", json.dumps(catalogue.details(int(match[1]))).encode()
        if match := re.fullmatch(r"slides/(\d{1,9})/(\d{1,2})/(\d{1,9})_(\d{1,9})\.jpg", path):
            return "image/jpeg", catalogue.tile(*map(int, match.groups()))
        raise NotFoundError

    def _send(self, status: HTTPStatus, media_type: str, body: bytes) -> None:
        self.send_response(status)
        for name, value in {"Content-Type": media_type, "Content-Length": str(len(body)), **HEADERS}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Keep the terminal for warnings."""
