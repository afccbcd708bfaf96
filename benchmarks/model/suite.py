"""The kernels of `kernels.toml`, each as a job that dispatches it once at every workgroup size."""

import hashlib
import json
import math
import re
import subprocess
import tempfile
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
# The model was fitted to the first part, corrected once after its errors on the second were known,
# and not changed after those on the third.
PARTS = ["fitted", "validation", "held-out"]
SIZES = {
    1: ["32", "64", "128", "256", "512", "1024"],
    2: ["8x4", "8x8", "16x8", "16x16", "32x4", "32x8", "32x16", "32x32", "64x4", "256x1"],
}
# How GLSL, WGSL and HLSL declare a workgroup's size.
DECLARATIONS = {
    r"layout\s*\(\s*local_size_x[^)]*\)": "layout(local_size_x = {}, local_size_y = {})",
    r"@workgroup_size\([^)]*\)": "@workgroup_size({}, {})",
    r"\[numthreads\([^)]*\)\]": "[numthreads({}, {}, 1)]",
}


@dataclass
class Kernel:
    name: str
    path: Path
    # The invocations on each axis, whatever the size; or the workgroups, with `counts_workgroups`.
    cover: list[int]
    flags: str
    entry: str = "main"
    # The names of its storage buffers. Those of its images are in `flags`.
    buffers: list[str] = field(default_factory=list)
    counts_workgroups: bool = False
    sizes: list[str] = field(default_factory=list)
    # The macros that give the size. Without them, a copy of the shader gets another declaration.
    macros: list[str] = field(default_factory=list)
    # Specialisation constants that must equal the size.
    constants: list[str] = field(default_factory=list)
    # Where its imports are, from its own folder.
    include: str = "."
    # The samplers that filter.
    linear: list[str] = field(default_factory=list)
    # Its data decides branches or addresses. Other kernels are predicted on zeros, which is quicker.
    steered: bool = False
    # The workgroups that a prediction runs.
    sample: int = 128
    # One of PARTS. If it is left out, the name decides between the first two.
    part: str = ""
    repository: str | None = None

    def run(self, command: list[str]) -> dict[str, Any]:
        """The report of a warpscope command on the job."""
        on_gpu = "--gpu" in command
        flags = (
            self.flags
            if on_gpu or self.steered
            else re.sub(r"--fill \S+=random", "", self.flags).replace("random", "zero")
        )
        with tempfile.TemporaryDirectory() as folder:
            job = Path(folder) / "sizes.toml"
            job.write_text(self.job(Path(folder), warms_up=on_gpu))
            command = [*command, str(job), "--format", "json", *flags.split()]
            done = subprocess.run(command, stdout=subprocess.PIPE, check=True)
        report: dict[str, Any] = json.loads(done.stdout)
        return report

    def job(self, folder: Path, *, warms_up: bool) -> str:
        # Sizes share the resources that the job declares.
        text = "".join(f"[buffers.{name}]\n" for name in self.buffers)
        text += "".join(f"[images.{name}]\n" for name in re.findall(r"(\w+)=\d+x\d", self.flags))
        for name in self.linear:
            text += (
                f'[samplers.{name}]\nfilter = "linear"\nmip = "linear"\nwrap = "clamp_to_edge"\n'
            )
        for size in self.sizes:
            extents = [*map(int, size.split("x")), 1][:2]
            path = self.path if self.macros else self.resized(extents, folder)
            text += f"[shaders.{size}]\npath = {json.dumps(str(path))}\n"
            text += f'entry = "{self.entry}"\n'
            text += f"include = [{json.dumps(str(self.path.parent / self.include))}]\n"
            text += "".join(
                f"defines.{name} = {n}\n" for name, n in zip(self.macros, extents, strict=False)
            )
            text += "".join(
                f"spec.{name} = {n}\n" for name, n in zip(self.constants, extents, strict=False)
            )
            divisors = [1, 1] if self.counts_workgroups else extents
            groups = [all // each for all, each in zip(self.cover, divisors, strict=False)]
            # An untimed dispatch leaves the caches for the first size as they are for the others.
            for label in ["warm-up", size] if warms_up and size == self.sizes[0] else [size]:
                text += f'[[steps]]\ndispatch = "{size}"\nlabel = "{label}"\ngroups = {groups}\n'
                text += '[[steps]]\nsync = "finish"\n'
        return text

    def resized(self, extents: list[int], folder: Path) -> Path:
        source = self.path.read_text(encoding="utf-8-sig")
        for pattern, declaration in DECLARATIONS.items():
            source = re.sub(pattern, declaration.format(*extents), source)
        copy = folder / f"size_{extents[0]}_{extents[1]}{self.path.suffix}"
        copy.write_text(source)
        return copy


def load(sources: Path | None) -> list[Kernel]:
    """Other people's shaders are under `sources`, as COMMIT/REPOSITORY/PATH, or are left out."""
    suite = tomllib.loads((HERE / "kernels.toml").read_text())
    kernels = [Kernel(name, **keys) for name, keys in suite["kernels"].items()]
    # A third of the first two parts is for validation.
    third = math.ceil(sum(kernel.part != "held-out" for kernel in kernels) / 3)
    candidates = [kernel for kernel in kernels if not kernel.part]
    candidates.sort(key=lambda kernel: hashlib.sha256(kernel.name.encode()).digest())
    for rank, kernel in enumerate(candidates):
        kernel.part = "validation" if rank < third else "fitted"
    for kernel in kernels:
        folder = HERE
        if kernel.repository and sources:
            origin = suite["repositories"][kernel.repository]
            folder = sources.resolve() / origin["commit"] / origin["github"].split("/")[1]
        kernel.path = folder / kernel.path
        kernel.sizes = kernel.sizes or SIZES[len(kernel.cover)]
    return [kernel for kernel in kernels if sources or not kernel.repository]
