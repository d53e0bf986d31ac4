"""A Hugging Face hub on loopback, which lists and serves one folder."""

import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from detoxeval.core.files import files_under

COMMIT = "c" * 40


def git_hash(data):
    return hashlib.sha1(f"blob {len(data)}\0".encode() + data).hexdigest()


@contextmanager
def hub_server(folder):
    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            files = {name: path.read_bytes() for name, path in sorted(files_under(folder).items())}
            if "/tree/" in self.path:
                listing = [
                    {"type": "file", "path": name, "size": len(data), "oid": git_hash(data)}
                    for name, data in files.items()
                ]
                body = json.dumps(listing).encode()
            else:
                body = files[unquote(self.path.partition(f"/{COMMIT}/")[2])]
            self.send_response(200)
            self.send_header("Content-Length", len(body))
            self.send_header("ETag", git_hash(body))
            self.send_header("X-Repo-Commit", COMMIT)
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
