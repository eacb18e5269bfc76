"""Runs clang-tidy on every C++ source, except those that have passed and not changed since.

Usage: tidy.py BUILD CACHE, where BUILD holds a compile_commands.json with one entry for each file.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
INCLUDE = re.compile(r'^#include "([^"]+)"', re.MULTILINE)
TORCH_INCLUDE = re.compile(r"^#include <(ATen|c10|torch)/", re.MULTILINE)
COMMON_HEADERS = ("filesystem", "format", "nlohmann/json.hpp")
TORCH_HEADERS = ("ATen/ATen.h", "torch/csrc/autograd/custom_function.h", "torch/nn/module.h")


def clang_flags(command: str) -> list[str]:
    """The flags of a GCC command that say what the code means."""
    words = shlex.split(command)
    flags = [word for word in words if word.startswith(("-D", "-I", "-std=", "-fopenmp"))]
    for option, value in zip(words, words[1:], strict=False):
        if option == "-isystem":
            flags += [option, value]
    toolchain = Path(next(word for word in words if word.endswith("g++"))).parent.parent
    triple = "x86_64-conda-linux-gnu"
    return [
        *flags,
        f"--target={triple}",
        f"--gcc-toolchain={toolchain}",
        f"--sysroot={toolchain / triple / 'sysroot'}",
        f"-isystem{toolchain / 'include'}",
    ]


def own_files(source: Path, flags: list[str]) -> set[Path]:
    """The source and every header of this project that it includes."""
    roots = [Path(flag[2:]) for flag in flags if flag.startswith("-I")]
    found: set[Path] = set()
    waiting = [source]
    while waiting:
        file = waiting.pop().resolve()
        if file not in found:
            found.add(file)
            for name in INCLUDE.findall(file.read_text()):
                waiting += [root / name for root in roots if (root / name).exists()]
    return found


def fingerprint(source: Path, flags: list[str]) -> str:
    """The libraries' versions are part of the flags, in the name of their environment."""
    settings = {ROOT / ".clang-tidy", ROOT / ".ci/linters.yml"}
    digest = hashlib.sha256(" ".join([str(source), *flags]).replace(str(ROOT), "").encode())
    for file in sorted(own_files(source, flags) | settings):
        digest.update(file.read_bytes())
    return digest.hexdigest()


class PrecompiledHeaders:
    """Parsing the libraries' headers takes two thirds of a file's time, so it is done once."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()

    def for_source(self, source: Path, flags: list[str]) -> Path:
        files = own_files(source, flags)
        uses_torch = any(TORCH_INCLUDE.search(file.read_text()) for file in files)
        names = COMMON_HEADERS + TORCH_HEADERS if uses_torch else COMMON_HEADERS
        # Targets that differ only in their own folders and macros share one.
        shared = [flag for flag in flags if flag == "-DNDEBUG" or not flag.startswith(("-D", "-I"))]
        header = self._folder / hashlib.sha256(" ".join([*names, *shared]).encode()).hexdigest()
        compiled = header.with_suffix(".pch")
        with self._lock:
            if not compiled.exists():
                header.write_text("".join(f"#include <{name}>\n" for name in names))
                compiler = ["clang++-22", "-x", "c++-header", "-fpch-instantiate-templates"]
                subprocess.run([*compiler, *shared, str(header), "-o", str(compiled)], check=True)
        return compiled


def check(source: Path, command: str, cache: Path, headers: PrecompiledHeaders) -> bool:
    flags = clang_flags(command)
    passed = cache / fingerprint(source, flags)
    if passed.exists():
        return True
    flags += ["-include-pch", str(headers.for_source(source, flags))]
    tidy = ["clang-tidy", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", str(source)]
    result = subprocess.run([*tidy, "--", *flags], capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(f"In {source}:", result.stdout or result.stderr, sep="\n", flush=True)
        return False
    passed.touch()
    return True


def main(build: Path, cache: Path) -> int:
    entries = json.loads((build / "compile_commands.json").read_text())
    commands = {Path(entry["file"]).resolve(): entry["command"] for entry in entries}
    listed = subprocess.check_output(["git", "ls-files", "-z", "*.cpp"], cwd=ROOT, text=True)
    sources = [ROOT / name for name in listed.split("\0") if name]
    if unbuilt := [str(source) for source in sources if source not in commands]:
        print("no target builds", ", ".join(unbuilt))
        return 1

    cache.mkdir(parents=True, exist_ok=True)
    cores = len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(cores) as pool:
        headers = PrecompiledHeaders(Path(folder))
        results = list(pool.map(lambda file: check(file, commands[file], cache, headers), sources))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2])))
