"""Jobs for other people's shaders. `corpus.toml` gives each one's inputs."""

import os
import subprocess
import tomllib
from pathlib import Path, PurePosixPath

from jobs import Table, write_job

LIST = tomllib.loads(Path(__file__).with_name("corpus.toml").read_text())
SOURCES = (".comp", ".glsl", ".h", ".hlsl", ".hlsli", ".compute", ".wgsl")
SHADER_KEYS = ("entry", "defines", "spec")
STEP_KEYS = ("groups", "uniforms", "bind")
JOB_KEYS = ("buffers", "images", "samplers", "fills")


def unpack(clones: str, repository: str, folder: PurePosixPath, into: Path) -> None:
    """Copies the sources of one folder, which hold the shader and what it includes."""
    owner, name = repository.split("/")
    git = ["git", "-C", clones.format(owner=owner, name=name)]
    tree = f"{LIST['commits'][repository]}:{folder}"
    listing = subprocess.check_output([*git, "ls-tree", "-z", "--name-only", tree])
    for file in os.fsdecode(listing).split("\0"):
        if file.endswith(SOURCES):
            (into / file).write_bytes(subprocess.check_output([*git, "show", f"{tree}/{file}"]))


def make_job(clones: str, entry: Table, into: Path) -> None:
    def pick(keys: tuple[str, ...]) -> Table:
        return {key: entry[key] for key in keys if key in entry}

    path = PurePosixPath(entry["path"])
    (into / "sources").mkdir(parents=True)
    unpack(clones, entry["repository"], path.parent, into / "sources")
    shaders = {"shader": {"path": f"sources/{path.name}"} | pick(SHADER_KEYS)}
    steps = [{"dispatch": "shader"} | pick(STEP_KEYS)]
    write_job(into / "job.toml", {"shaders": shaders} | pick(JOB_KEYS) | {"steps": steps})
