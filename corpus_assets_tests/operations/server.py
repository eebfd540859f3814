"""A web server on loopback that serves files, and misbehaves on request."""

import hashlib
import re
import time
from collections import defaultdict
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Lock, Thread
from typing import NamedTuple

import zstandard


class Asked(NamedTuple):
    method: str
    path: str
    headers: dict
    at: float


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_HEAD(self):
        self.do_GET()

    def do_PUT(self):
        """As S3 does it, with conditions. A fault loses the reply, after the write."""
        site, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        site.asked.append(Asked(self.command, self.path, dict(self.headers), time.monotonic()))
        tag = self.path in site.files and f'"{hashlib.md5(site.files[self.path]).hexdigest()}"'
        if self.headers.get("If-Match", False) != tag:
            return self._answer(site, self.path, {"status": 412, "error": "PreconditionFailed"})
        site.files[self.path] = body
        if site.faults[f"PUT {self.path}"] and site.faults[f"PUT {self.path}"].pop():
            self.close_connection = True
            return None
        return self._answer(site, self.path, {"lie": -len(body), "cut": 0})

    def do_GET(self):
        site, path = self.server, self.path.partition("?")[0]
        if site.closed.is_set():  # The client has kept a connection.
            self.close_connection = True
            return
        site.asked.append(
            asked := Asked(self.command, self.path, dict(self.headers), time.monotonic())
        )
        faults = site.faults[path] if self.command == "GET" else []
        fault = (
            site.always.get(self.path)
            or site.always.get(path)
            or (faults and faults.pop(0))
            or site.rule(asked)
            or {}
        )
        with suppress(ConnectionError):
            self._answer(site, path, fault() if callable(fault) else fault)

    def _answer(self, site, path, fault):
        body = fault.get("body", site.files.get(path))
        status, headers = 404 if body is None else 200, {}
        if body is not None:
            tag = f'"{hashlib.md5(body).hexdigest()}"'
            headers = {"ETag": tag} if site.has_etags else {}
            asked = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
            if asked and site.has_ranges:
                status, start = 206 if int(asked[1]) < len(body) else 416, int(asked[1])
                end = min(int(asked[2] or len(body)), len(body) - 1)
                headers["Content-Range"] = f"bytes {start}-{end}/{len(body)}"
                body = body[start : end + 1]
        status = fault.get("status", status)
        body = body if status in (200, 206) else fault.get("text", b"")
        if "error" in fault:
            said = f"<Code>{fault['error']}</Code><Message>{fault.get('message', '')}</Message>"
            body = f"<Error>{said}</Error>".encode()
        self.send_response(status)
        length = {"Content-Length": len(body) + fault.get("lie", 0)}
        if fault.get("unmeasured"):
            length = {"Connection": "close"}
        for name, value in (headers | length | fault.get("headers", {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            with site.at_work():
                site.closed.wait(fault.get("delay", 0))
            self.wfile.write(body[: fault.get("cut")])
            site.closed.wait(fault.get("stall", 0))
            self.close_connection |= bool(fault.get("cut") or fault.get("lie", 0) > 0)


class Site(ThreadingHTTPServer):
    has_etags = has_ranges = True

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.files, self.always, self.asked = {}, {}, []
        self.faults = defaultdict(list)  # by path, one for each download in turn
        self.closed, self._lock, self._busy, self.most_at_once = Event(), Lock(), 0, 0
        Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def rule(self, asked):
        """The fault for a request that has no other. Tests and services replace this."""

    def handle_error(self, *_):
        """A client may close its connection at any time."""

    @contextmanager
    def at_work(self):
        with self._lock:
            self._busy += 1
            self.most_at_once = max(self.most_at_once, self._busy)
        yield
        with self._lock:
            self._busy -= 1

    def downloads(self, path):
        return [asked for asked in self.asked if asked[:2] == ("GET", path)]

    def close(self):
        if not self.closed.is_set():
            self.closed.set()
            self.shutdown()
            self.server_close()

    def publish_month(self, month, text, count, frame_bytes=3000):
        """As the Lichess database lays it out. Returns its path."""
        name = f"lichess_db_standard_rated_{month}.pgn.zst"
        self.files[f"/{name}"] = packed = pzstd(text.encode(), frame_bytes)
        for list_name, line in [
            ("/sha256sums.txt", f"{hashlib.sha256(packed).hexdigest()}  {name}\n"),
            ("/counts.txt", f"{name} {count}\n"),
        ]:
            self.files[list_name] = line.encode() + self.files.get(list_name, b"")
        return f"/{name}"


def pzstd(text, frame_bytes):
    frames = (
        zstandard.compress(text[at : at + frame_bytes]) for at in range(0, len(text), frame_bytes)
    )
    return b"".join(b"\x50\x2a\x4d\x18\4\0\0\0" + len(f).to_bytes(4, "little") + f for f in frames)
