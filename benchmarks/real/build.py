#!/usr/bin/env python3
"""Builds a benchmark from real work: a folder with one job for each kernel.

Each source that is named is built. Jobs that the folder already has are kept.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import corpus
import programs
from jobs import CapturedDispatch, captured_dispatches
from programs import Program

# `warpscope exec` exits with 1 if it has findings, and captures all the same.
CAPTURED = (0, 1)


def capture(warpscope: Path, program: Program, folder: Path) -> list[CapturedDispatch]:
    program.prepare()
    command = [str(warpscope), "exec", *program.device, "--sample", "1", "--submissions", "100"]
    command += ["--capture", str(folder), "--", *program.command]
    environment = os.environ | program.environment
    ended = subprocess.run(
        command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=False
    )
    if ended.returncode not in CAPTURED:
        sys.exit(f"{' '.join(command)} failed:\n{ended.stderr.decode(errors='replace')[-3000:]}")
    return list(captured_dispatches(folder))


def choose(dispatches: list[CapturedDispatch], wanted: int | str) -> CapturedDispatch:
    if isinstance(wanted, int):
        matching = dispatches[wanted : wanted + 1]
    else:
        matching = [dispatch for dispatch in dispatches if dispatch.shader.startswith(wanted)]
        matching = [dispatch for dispatch in matching if dispatch.shader == wanted] or matching
    if not matching:
        made = ", ".join(dispatch.shader for dispatch in dispatches) or "nothing"
        sys.exit(f"the program made no dispatch `{wanted}`; it dispatched {made}")
    return max(matching, key=lambda dispatch: dispatch.workgroups)


def is_missing(job: Path) -> bool:
    """Also clears away what an interrupted build left of it."""
    if (job / "job.toml").exists():
        return False
    shutil.rmtree(job, ignore_errors=True)
    return True


def build_captures(warpscope: Path, source: str, program: Program, out: Path) -> None:
    jobs = {out / f"{source}_{name}": wanted for name, wanted in program.kernels.items()}
    missing = {job: wanted for job, wanted in jobs.items() if is_missing(job)}
    if not missing:
        return
    with tempfile.TemporaryDirectory() as folder:
        dispatches = capture(warpscope, program, Path(folder))
        for job, wanted in missing.items():
            dispatch = choose(dispatches, wanted)
            dispatch.cut_out(warpscope, job)
            print(f"{job.name}: {dispatch.shader} {dispatch.step.get('groups', '')}", flush=True)


def build_corpus(clones: str, out: Path) -> None:
    for name, entry in corpus.LIST["jobs"].items():
        if is_missing(job := out / f"corpus_{name}"):
            corpus.make_job(clones, entry, job)
            print(f"{job.name}: {entry['path']}", flush=True)


def sources(given: argparse.Namespace, scratch: Path) -> dict[str, Iterator[Program]]:
    every = {
        "llama": programs.llama(given.llama, scratch),
        "ncnn": programs.ncnn(),
        "ffmpeg": programs.ffmpeg(given.ffmpeg),
        "vello": programs.vello(given.vello, scratch),
    }
    return {name: runs for name, runs in every.items() if getattr(given, name)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the jobs go")
    parser.add_argument("--warpscope", type=Path, default="target/release/warpscope")
    parser.add_argument("--llama", type=Path, help="the folder with llama.cpp's programs")
    parser.add_argument("--ncnn", action="store_true", help="use this Python's `ncnn` package")
    parser.add_argument("--ffmpeg", type=Path, help="an ffmpeg with Vulkan filters")
    parser.add_argument("--vello", type=Path, help="the program `scene` of tests/clients/rust")
    parser.add_argument("--git", help="the corpus's clones, with {owner} and {name} in the path")
    given = parser.parse_args()
    out = given.folder.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        chosen = sources(given, Path(scratch))
        if not chosen and not given.git:
            parser.error("name at least one source")
        for source, runs in chosen.items():
            for program in runs:
                build_captures(given.warpscope, source, program, out)
    if given.git:
        build_corpus(given.git, out)


if __name__ == "__main__":
    main()
