#!/usr/bin/env python3
"""Times the twelve kernels on Intel's OpenCL runtime for CPUs, beside `warpscope run`.

It needs PyPI's numpy, intel-opencl-rt and intel-cmplr-lib-rt in this Python's environment.
"""

import argparse
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from ports import HERE, Problem, Row, read_table

LIBRARIES = Path(sys.prefix) / "lib"
# GLSL allows the relaxed arithmetic that OpenCL must be asked for, so the faster of these counts.
COMPILER_OPTIONS = ["-DSUBGROUPS", "-DSUBGROUPS -cl-fast-relaxed-math"]


def full_size(name: str) -> Row:
    """The workgroup's shape is the same as in the reduced problem, and `N` is the shader's own."""
    defined = re.search(r"#define N (\d+)", (HERE.parent / f"{name}.comp").read_text())
    row = read_table(HERE / "reduced.csv")[name] | read_table(HERE.parent / "kernels.csv")[name]
    return row | {"n": defined[1] if defined else "1"}


def intel_seconds(given: argparse.Namespace, name: str, folder: Path) -> float:
    (folder / "intel.icd").write_text(f"{LIBRARIES / 'libintelocl.so'}\n")
    variables = {
        "OPENCL_LIBRARY": str(LIBRARIES / "libOpenCL.so.1"),
        "OCL_ICD_VENDORS": str(folder),
        "LD_LIBRARY_PATH": str(LIBRARIES),
        "DPCPP_CPU_NUM_CUS": str(given.threads),
    }
    problem = Problem(str(given.programs / "warpscope"), full_size(name), folder)
    flags = ([f"--repeats={given.repeats}", f"--options={each}"] for each in COMPILER_OPTIONS)
    return min(problem.time([sys.executable], each, variables) for each in flags)


def own_seconds(given: argparse.Namespace, name: str) -> float:
    command = [given.programs / "warpscope-bench", HERE.parent, "--no-peer", "--no-check"]
    command += [f"--kernel={name}", f"--threads={given.threads}", f"--repeats={given.repeats}"]
    _, _, _, run_milliseconds, *_ = subprocess.check_output(command).splitlines()[-1].split()
    return float(run_milliseconds) / 1e3


def main() -> None:
    names = list(read_table(HERE.parent / "kernels.csv"))
    parser = argparse.ArgumentParser(description=__doc__)
    built = "the folder with warpscope and warpscope-bench"
    parser.add_argument("--programs", type=Path, default="target/release", help=built)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=9)
    parser.add_argument("--kernel", action="append", choices=names, help="only these")
    given = parser.parse_args()
    if not (LIBRARIES / "libintelocl.so").exists():
        parser.error(f"Intel's runtime is not in {LIBRARIES}")

    print("| kernel | Intel, ms | `run`, ms | ratio |\n|---|--:|--:|--:|")
    ratios = []
    for name in given.kernel or names:
        with tempfile.TemporaryDirectory() as folder:
            intel, own = intel_seconds(given, name, Path(folder)), own_seconds(given, name)
        ratios.append(intel / own)
        print(f"| {name} | {intel * 1e3:.2f} | {own * 1e3:.2f} | {ratios[-1]:.2f} |", flush=True)
    print(f"| geometric mean | | | {statistics.geometric_mean(ratios):.2f} |")


if __name__ == "__main__":
    main()
