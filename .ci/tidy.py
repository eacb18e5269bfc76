"""Runs clang-tidy on every C++ source, except those that have passed and not changed since.

Usage: tidy.py BUILD CACHE, where BUILD has been built with Clang.

Most of a file's time goes to the libraries' headers, so a target's sources are checked in groups.
They are joined and not included, since some checks look only at the main file. They are in another
order than in the build, so that one which leans on another's includes is likelier to fail.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
INCLUDE = re.compile(r'^#include "([^"]+)"', re.MULTILINE)
ANY_INCLUDE = re.compile(r"^#include (\S+)", re.MULTILINE)
GROUP_SIZE = 30
TRIPLE = "x86_64-conda-linux-gnu"

Flags = tuple[str, ...]


@dataclass
class Group:
    sources: list[Path]
    flags: Flags


def flags_of(command: str) -> Flags:
    """Those of a compiler's command, with what that compiler knows by itself."""
    compiler, *flags = shlex.split(re.sub(r" -[oc] \S+", "", command))
    toolchain = Path(compiler).parent.parent
    return (
        *flags,
        # The linter is of the same version as the compiler, but may be of another build.
        "-Xclang=-fno-validate-pch",
        f"--target={TRIPLE}",
        f"--gcc-toolchain={toolchain}",
        f"--sysroot={toolchain / TRIPLE / 'sysroot'}",
        f"-resource-dir={next(toolchain.glob('lib/clang/22*'))}",
    )


def groups_of(build: Path, sources: set[Path]) -> list[Group]:
    joined: dict[str, Group] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        file = Path(entry["file"])
        members = (
            list(map(Path, INCLUDE.findall(file.read_text()))) if file.match("Unity/*") else [file]
        )
        group = joined.setdefault(
            re.sub(r"/Unity/.*", "", entry["output"]), Group([], flags_of(entry["command"]))
        )
        group.sources += [member for member in members if member in sources]
        sources = sources.difference(members)
    # A source that this build has no use for, such as NCCL's, is compiled as its neighbours are.
    built = {source: group.flags for group in joined.values() for source in group.sources}
    for source in sources:
        # The template of a plugin has none, and is like the example of one.
        place = ROOT / "examples/custom_callback" if ROOT / "share" in source.parents else source
        neighbour = max(built, key=lambda other: len(os.path.commonpath([place, other])))
        joined[str(source)] = Group([source], built[neighbour])
    return [
        Group(sorted(group.sources, reverse=True)[first : first + GROUP_SIZE], group.flags)
        for group in joined.values()
        for first in range(0, len(group.sources), GROUP_SIZE)
    ]


def own_files(group: Group) -> set[Path]:
    """The sources and every header of this project that they include."""
    roots = [Path(flag[2:]) for flag in group.flags if flag.startswith("-I")]
    found: set[Path] = set()
    waiting = list(group.sources)
    while waiting:
        file = waiting.pop().resolve()
        if file not in found:
            found.add(file)
            for name in INCLUDE.findall(file.read_text()):
                waiting += [root / name for root in [file.parent, *roots] if (root / name).exists()]
    return found


def fingerprint(group: Group) -> str:
    """The libraries' versions are part of the flags, in the name of their environment."""
    settings = {ROOT / ".clang-tidy", ROOT / ".ci/linters.yml"}
    digest = hashlib.sha256(" ".join(group.flags).replace(str(ROOT), "").encode())
    for file in sorted(own_files(group) | settings):
        digest.update(file.read_bytes())
    return digest.hexdigest()


def tidy(file: Path, flags: Flags, *options: str) -> str:
    """The findings, if there are any."""
    command = [
        "clang-tidy",
        "--quiet",
        f"--config-file={ROOT / '.clang-tidy'}",
        *options,
        str(file),
    ]
    result = subprocess.run([*command, "--", *flags], capture_output=True, text=True, check=False)
    return "" if result.returncode == 0 else result.stdout or result.stderr or f"{file}: it failed"


def tidy_joined(group: Group) -> str:
    texts = {source: source.read_text() for source in group.sources}
    places = [
        f"{source}:{line + 1}" for source, text in texts.items() for line in range(text.count("\n"))
    ]
    folders = [f"-iquote{folder}" for folder in {source.parent for source in group.sources}]
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as file:
        file.write("".join(texts.values()))
        file.flush()
        found = tidy(
            Path(file.name), (*group.flags, *folders), "--checks=-readability-duplicate-include"
        )
    found = re.sub(re.escape(file.name) + r":(\d+)", lambda at: places[int(at[1]) - 1], found)
    for source, text in texts.items():
        names = ANY_INCLUDE.findall(text)
        found += "".join(
            f"{source}: {name} is included twice\n" for name in set(names) if names.count(name) > 1
        )
    return found


def check(group: Group, cache: Path) -> bool:
    passed = cache / fingerprint(group)
    if passed.exists():
        return True
    if (
        found := tidy_joined(group)
        if len(group.sources) > 1
        else tidy(group.sources[0], group.flags)
    ):
        print(found, flush=True)
        return False
    passed.touch()
    return True


def main(build: Path, cache: Path) -> int:
    listed = subprocess.check_output(["git", "ls-files", "-z", "*.cpp"], cwd=ROOT, text=True)
    groups = groups_of(build, {ROOT / name for name in listed.split("\0") if name})
    # The largest first, so that no core is left alone with one at the end.
    groups.sort(key=lambda group: -len(group.sources))
    cache.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda group: check(group, cache), groups))
    files = sum(len(group.sources) for group in groups)
    print(
        f"clang-tidy: {sum(results)} of {len(results)} groups are clean, with {files} files in all"
    )
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2])))
