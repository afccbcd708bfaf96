#!/usr/bin/env python3
"""Times `warpscope lsp` from an edit to its finding, on the shaders of tests/cases.

Each case is opened in its good form, and then changed to its bad one.
"""

import argparse
import json
import statistics
import subprocess
import time
import tomllib
from pathlib import Path
from typing import Any

CASES = Path(__file__).resolve().parent.parent / "tests/cases"


class Server:
    def __init__(self, command: list[str]) -> None:
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.send("initialize", {"capabilities": {}}, id=0)

    def send(self, method: str, params: dict[str, Any], **more: int) -> None:
        assert self.process.stdin
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def receive(self) -> Any:
        assert self.process.stdout
        length = int(self.process.stdout.readline().split(b":")[1])
        return json.loads(self.process.stdout.read(length + 2))

    def codes(self, file: dict[str, Any]) -> list[str]:
        """Those of the next diagnostics for this version of a file."""
        while True:
            params = self.receive().get("params", {})
            if file.items() <= params.items():
                return [diagnostic["code"] for diagnostic in params["diagnostics"]]


def case_of(shader: Path) -> dict[str, Any]:
    return tomllib.loads(shader.with_name("case.toml").read_text())


def delay(warpscope: str, bad: Path) -> float:
    case = case_of(bad)
    groups = ["--groups", ",".join(map(str, case["groups"]))] if "groups" in case else []
    server = Server([warpscope, "lsp", *groups])
    file = {"uri": bad.as_uri(), "version": 1}
    good = bad.with_stem("good").read_text()
    server.send("textDocument/didOpen", {"textDocument": {**file, "text": good}})
    server.codes(file)
    file["version"] = 2
    changes = [{"text": bad.read_text()}]
    start = time.perf_counter()
    server.send("textDocument/didChange", {"textDocument": file, "contentChanges": changes})
    while not server.codes(file):
        pass
    seconds = time.perf_counter() - start
    server.process.communicate()
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--warpscope", default="target/release/warpscope")
    warpscope = parser.parse_args().warpscope
    shaders = [it for it in CASES.glob("*/bad.*") if it.suffix in (".comp", ".wgsl", ".wesl")]
    # Some need flags that the server does not take.
    flags = {"images", "schedules"}
    shaders = [bad for bad in shaders if not flags & case_of(bad).keys()]
    delays = sorted((delay(warpscope, bad), bad.parent.name) for bad in shaders)
    for seconds, name in delays[-5:]:
        print(f"{seconds:.3f} s  {name}")
    median = statistics.median(seconds for seconds, _ in delays)
    quick = sum(seconds <= 0.5 for seconds, _ in delays)
    print(f"median {median:.3f} s; {quick} of {len(delays)} within 0.5 s")


if __name__ == "__main__":
    main()
