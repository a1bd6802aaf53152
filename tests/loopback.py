"""A web server on loopback that misbehaves on request."""

import json
import re
import threading
from collections import defaultdict
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


@dataclass
class Request:
    path: str
    query: str
    headers: dict
    body: dict | None
    status: int = 0
    sent: int = 0


@dataclass
class Reply:
    status: int = 200
    data: bytes = b""
    headers: dict = field(default_factory=dict)


def as_json(value):
    return Reply(200, json.dumps(value).encode(), {"Content-Type": "application/json"})


class Server(ThreadingHTTPServer):
    """`routes` holds bytes, a Reply or a function of the request; `faults`, what comes first."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.root = f"http://127.0.0.1:{self.server_port}"
        self.routes, self.faults, self.requests = {}, defaultdict(list), []
        self.without_ranges = set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients hang up on answers that they do not need."""

    def serve(self, path, content):
        self.routes[path] = content
        return self.root + path

    def asked(self, text):
        return [request for request in self.requests if text in request.path]


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        server, parts = self.server, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(parts.path, parts.query, dict(self.headers), json.loads(body or "null"))
        server.requests.append(request)
        fault = server.faults[parts.path].pop(0) if server.faults[parts.path] else None
        reply = fault if isinstance(fault, Reply) else server.routes.get(parts.path, Reply(404))
        if callable(reply):
            reply = reply(request)
        if isinstance(reply, bytes):
            reply = self._file(reply, parts.path not in server.without_ranges)
        data = reply.data[: len(reply.data) // 2] if fault == "drop" else reply.data
        request.status, request.sent = reply.status, len(data)
        self.send_response(reply.status)
        for name, value in (reply.headers | {"Content-Length": len(reply.data)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def do_POST(self):
        self.do_GET()

    def _file(self, data, ranges):
        headers = {"ETag": f'"{hash(data)}"'}
        if self.headers.get("If-None-Match") == headers["ETag"]:
            return Reply(304, headers=headers)
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        unchanged = self.headers.get("If-Range", headers["ETag"]) == headers["ETag"]
        if not (wanted and ranges and unchanged):
            return Reply(200, data, headers)
        start, last = int(wanted[1]), min(int(wanted[2] or len(data)), len(data) - 1)
        headers["Content-Range"] = f"bytes {start}-{last}/{len(data)}"
        return Reply(206, data[start : last + 1], headers)
