"""Forums on loopback: nginx for boards, and a scripted server for what files cannot do."""

import itertools
import json
import os
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "1700000000"
_CONFIG = """
daemon off; master_process off; pid nginx.pid; error_log error.log; events {}
http {
  log_format json escape=json '{"path":"$request_uri","status":$status,"range":"$http_range",'
    '"agent":"$http_user_agent","auth":"$http_authorization","bytes":$body_bytes_sent,"time":$msec}';
  access_log access.log json; default_type text/plain;
  client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
  server { listen 127.0.0.1:%d; root www; location = /settle { access_log off; return 204; } %s }
}"""


def line(number, body=None, title=""):
    stamp = f"2024/05/06(月) 07:{number // 60 % 60:02}:{number % 60:02}.12 ID:Ab3xY{number:04}"
    return f"名無しさん<>sage<>{stamp}<> {body or f'本文{number}'} <>{title}\n"


def lines(*numbers):
    return [line(number) for number in numbers]


class Nginx:
    def __init__(self, folder, port):
        self.folder, self.port = folder, port
        self.host = f"127.0.0.1:{port}"
        self.url = f"http://{self.host}"
        self._clock = itertools.count(1_700_000_000, 10)  # validators count in whole seconds
        self._counts = {}
        self._seen = 0

    def put(self, path, content, encoding="cp932"):
        file = self.folder / "www" / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode(encoding) if isinstance(content, str) else content)
        os.utime(file, (next(self._clock),) * 2)

    def remove(self, path):
        (self.folder / "www" / path).unlink()

    def thread(self, posts, key=KEY, board="tea"):
        self.put(f"{board}/dat/{key}.dat", "".join(posts))
        self.list(len(posts), key, board)

    def list(self, count, key=KEY, board="tea"):
        """Set a thread's count in subject.txt; None takes it off the list."""
        counts = self._counts.setdefault(board, {})
        counts[key] = count
        self.put(f"{board}/subject.txt", "".join(f"{key}.dat<>お茶の話 ({n})\n" for key, n in counts.items() if n))

    def requests(self, containing=""):
        """Those made since the last call."""
        with socket.create_connection(("127.0.0.1", self.port)) as connection:  # nginx logs after it has answered
            connection.sendall(b"GET /settle HTTP/1.0\r\n\r\n")
            connection.recv(1)
        logged = (self.folder / "access.log").read_text().splitlines()
        fresh, self._seen = logged[self._seen :], len(logged)
        return [request for request in map(json.loads, fresh) if containing in request["path"]]

    def paths(self, containing=""):
        return [request["path"] for request in self.requests(containing)]


@contextmanager
def running_nginx(folder, directives=""):
    program = shutil.which("nginx", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    assert program, "nginx is not installed"
    (folder / "www").mkdir(parents=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (folder / "nginx.conf").write_text(_CONFIG % (port, directives))
    with subprocess.Popen([program, "-p", str(folder), "-e", "error.log", "-c", "nginx.conf"]) as process:
        try:
            while not (folder / "nginx.pid").exists():  # written once it listens
                assert process.poll() is None, (folder / "error.log").read_text()
                time.sleep(0.005)
            yield Nginx(folder, port)
        finally:
            process.kill()


@contextmanager
def running_script(answer):
    """`answer(request)` returns (status, body[, headers]), or writes to the request and returns None."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.paths.append(self.path)
            if reply := (404, b"") if self.path == "/robots.txt" else answer(self):
                status, body, *headers = reply
                body = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response(status)
                for name, value in {"Content-Length": len(body), **dict(*headers)}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.paths = f"http://127.0.0.1:{server.server_port}", []
        server.handle_error = lambda *_: None  # the crawler hangs up on some answers
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()
