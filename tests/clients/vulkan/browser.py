"""Runs the ring in a page on localhost, and prints its result. Usage: browser.py SHADER BROWSER..."""

import http.server
import subprocess
import sys
import tempfile
import threading

SECONDS = 120
PAGE = """<script type="module">
import { ring } from "./ring.mjs";
const code = await (await fetch(location.hash.slice(1))).text();
fetch("/", { method: "POST", body: await ring(navigator.gpu, code).catch(String) });
</script>"""
ONLY_LOCALHOST = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"

answered = threading.Event()


class Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.path != "/":
            return super().do_GET()
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(PAGE.encode())

    def do_POST(self) -> None:
        print(self.rfile.read(int(self.headers["Content-Length"])).decode())
        answered.set()


def main() -> int:
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    page = f"http://127.0.0.1:{server.server_port}/#{sys.argv[1]}"
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        flags = [f"--user-data-dir={profile}", ONLY_LOCALHOST]
        with subprocess.Popen([*sys.argv[2:], *flags, page], stdout=sys.stderr) as browser:
            answered.wait(SECONDS)
            browser.terminate()
    return 0 if answered.is_set() else 1


sys.exit(main())
