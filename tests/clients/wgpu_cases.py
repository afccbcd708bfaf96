"""Runs the WGSL fault cases that use only buffers through wgpu, under `warpscope exec`.

Usage: wgpu_cases.py WARPSCOPE
"""

import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path

HERE = Path(__file__).parent
# Python's wgpu does not zero workgroup memory, as WGSL says it must, and these rely on that.
UNZEROED = {
    "inner-index-overrun",
    "last-group-in-wgsl",
    "ok-same-value-atomic",
    "ok-zeroed-workgroup-memory",
}
# The first needs zeroed workgroup memory to show its fault, and the others inputs other than zeros.
SKIPPED = {"count-read-while-others-add", "ok-assumes-small-radius", "open-count-of-batches"}


def check(shader, groups):
    program = [sys.executable, HERE / "wgpu_dispatch.py", shader, ",".join(map(str, groups))]
    command = [sys.argv[1], "exec", "--format", "json", "--", *program]
    done = subprocess.run(command, capture_output=True, check=False)
    return json.loads(done.stdout)


def is_found(case, report):
    return any(
        finding["kind"] == case["kind"]
        and any(site.get("line") in case["lines"] for site in finding["sites"])
        for finding in report["findings"]
    )


surprises = 0
for shader in sorted((HERE.parent / "cases").glob("*/*.wgsl")):
    # wgpu knows no directives such as `#import`.
    is_plain = not re.search(r"texture|^#", shader.read_text(), re.MULTILINE)
    if shader.stem not in ("bad", "good") or not is_plain or shader.parent.name in SKIPPED:
        continue
    name, case = shader.parent.name, tomllib.loads(shader.with_name("case.toml").read_text())
    report = check(shader, case.get("groups", [1, 1, 1]))
    kinds = {finding["kind"] for finding in report["findings"]}
    if shader.stem == "good":
        excused = {"uninitialized"} if name in UNZEROED else set()
        is_expected = kinds <= excused and not report["incomplete"]
    else:
        is_expected = is_found(case, report)
    print(f"{name}/{shader.name}:", report["status"], *kinds, flush=True)
    if not is_expected:
        surprises += 1
        print("  unexpected:", report["findings"], report["incomplete"])
sys.exit(surprises)
