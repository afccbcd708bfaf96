#!/usr/bin/env python3
"""Times the kernels of `kernels.toml` on a real device, and prints a table like `h200.csv`."""

import argparse
import subprocess
import sys
from pathlib import Path

import suite


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--warpscope", default="warpscope", help="the program to run")
    parser.add_argument("--sources", type=Path, help="the folder with other people's shaders")
    parser.add_argument("--kernel", action="append", help="only this kernel")
    arguments = parser.parse_args()
    failures = 0
    print("kernel,size,registers,microseconds")
    for kernel in suite.load(arguments.sources):
        if arguments.kernel and kernel.name not in arguments.kernel:
            continue
        try:
            report = kernel.run([arguments.warpscope, "run", "--gpu", "--repeats", "11"])
        except subprocess.CalledProcessError as error:
            print(f"{kernel.name} ended with exit code {error.returncode}", file=sys.stderr)
            failures += 1
            continue
        for size, dispatch in zip(kernel.sizes, report["gpu"]["dispatches"][1:], strict=True):
            registers, microseconds = dispatch["registers"] or "", dispatch["seconds"] * 1e6
            print(f"{kernel.name},{size},{registers},{microseconds:.1f}", flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
