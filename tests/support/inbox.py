"""A local server that receives what Apprise really sends."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET = "s3cret-t0ken"


class Inbox:
    """Use it in a `with`. Set `status` to make it fail, and clear `answering` to make it stall."""

    def __init__(self):
        self.status = 200
        self.taken, self.tries = [], 0
        self.answering = threading.Event()
        self.answering.set()
        inbox = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["content-length"])))
                status = inbox.status
                inbox.tries += 1
                inbox.answering.wait(30)
                if status == 200:
                    inbox.taken.append(body)
                self.send_response(status)
                self.end_headers()
                self.wfile.write(self.path.encode())  # Some services repeat the secret.

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.place = f"127.0.0.1:{self._server.server_port}"
        self.url = f"json://{self.place}/{SECRET}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.answering.set()
        self._server.shutdown()
        self._server.server_close()

    @property
    def texts(self):
        return [each["message"] for each in self.taken]

    def table(self, folder, *others):
        """Write the addresses' file, and return `[plugins.notify]`."""
        file = folder / "notify.urls"
        file.touch(0o600)
        file.write_text("\n".join((*others, self.url)))
        return '[plugins.notify]\nurls_file = "notify.urls"\n'
