"""Gathers the licences of the other projects that a package of Tactus holds.

Usage: notices.py FOLDER PREFIX...

As a program it takes what every build holds, from the environments that it was built with.
"""

import re
import shutil
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from conda_packages import Package, packages_in

# Compiled in or installed with Tactus, as NOTICE says.
IN_EVERY_BUILD = (
    *("cli11", "cmake", "fmt", "icu", "libabseil", "libboost-headers", "libhwy", "libprotobuf"),
    *("libtorch", "nlohmann_json", "plotly", "spdlog", "tomlplusplus", "xxhash"),
)
INTRODUCTION = """\
# Other projects in this package

Tactus itself is under the Apache License 2.0; see ../LICENSE and ../NOTICE. The folder of each
name below has that project's licence and notices. Each was built by conda-forge, whose recipe for
that version and build names its source and its patches.

| Package | Version | Build | Licence | Home |
|---|---|---|---|---|
"""


def binds_its_users(license: str) -> bool:
    """Whether each choice of licence has a GPL that extends to whatever links to the library."""
    return all(re.search(r"\bA?GPL(?!\S* WITH)", choice) for choice in license.split(" OR "))


def copy_texts(package: Package, folder: Path, known: Mapping[str, Package]) -> None:
    if not (package.unpacked / "info").is_dir():
        sys.exit(f"{package.unpacked} is gone; delete {package.prefix}, to install it anew")
    folder.mkdir(parents=True, exist_ok=True)
    if (texts := package.unpacked / "info/licenses").is_dir():
        shutil.copytree(texts, folder, dirs_exist_ok=True)
    # These come last, since a few packages have only a pointer or their recipe's licence above.
    for name in package.files:
        if re.match(r"share/(licenses/|doc/[^/]+/(LICEN[CS]E|NOTICE)[^/]*$)", name):
            shutil.copy(package.prefix / name, folder)
    if "GCC-exception" in package.license:
        # GCC's libraries come with the exception, but not with the licence that it amends.
        shutil.copy(known["binutils_impl_linux-64"].unpacked / "info/licenses/COPYING3", folder)
    if not any(folder.iterdir()):
        sys.exit(f"{package.name} comes without the text of its licence")


def write_notices(folder: Path, prefixes: Iterable[Path], shipped: Iterable[str] = ()) -> None:
    known: dict[str, Package] = {}
    for prefix in prefixes:
        known = packages_in(prefix) | known
    rows = []
    for name in sorted({*IN_EVERY_BUILD, *shipped}):
        package = known[name]
        if binds_its_users(package.license):
            sys.exit(f"{name} is under {package.license}, so it cannot be shipped with Tactus")
        copy_texts(package, folder / name, known)
        cells = (name, package.version, package.build, package.license, package.home_page())
        rows.append(f"| {' | '.join(cells)} |\n")
    (folder / "README.md").write_text(INTRODUCTION + "".join(rows))


if __name__ == "__main__":
    write_notices(Path(sys.argv[1]), map(Path, sys.argv[2:]))
