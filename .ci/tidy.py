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
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
INCLUDE = re.compile(r'^#include "([^"]+)"', re.MULTILINE)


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


def check(source: Path, command: str, cache: Path) -> bool:
    flags = clang_flags(command)
    passed = cache / fingerprint(source, flags)
    if passed.exists():
        return True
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
    # The copies of released code must stay as they were.
    wanted = ["*.cpp", ":!tests/released"]
    listed = subprocess.check_output(["git", "ls-files", "-z", *wanted], cwd=ROOT, text=True)
    sources = [ROOT / name for name in listed.split("\0") if name]
    if unbuilt := [str(source) for source in sources if source not in commands]:
        print("no target builds", ", ".join(unbuilt))
        return 1

    cache.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda source: check(source, commands[source], cache), sources))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2])))
