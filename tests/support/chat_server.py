"""An OpenAI-compatible server on loopback, which answers as a script says."""

import json
import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(content, finish_reason="stop", **message):
    choice = {"index": 0, "finish_reason": finish_reason}
    choice["message"] = {"role": "assistant", "content": content, **message}
    return 200, {"id": "1", "object": "chat.completion", "choices": [choice]}


def failure(status, code=None, message="no"):
    return status, {"error": {"code": code, "message": message}}


def texts_of(prompt):
    """Those after the last example."""
    return [json.loads(text) for text in re.findall(r"text\d: (.*)", prompt.rpartition("\n\n")[2])]


@contextmanager
def chat_server(script):
    """`script` gets the prompt and returns a status and a body."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.requests.append(
                request | {"key": self.headers["Authorization"], "sent": str(self.headers)}
            )
            status, body = server.script(request["messages"][0]["content"])
            with suppress(ConnectionError):  # The client may have timed out.
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("retry-after-ms", "10")
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.script, server.requests = script, []
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield server
        finally:
            server.shutdown()
