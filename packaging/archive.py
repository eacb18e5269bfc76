"""Turns an install of Tactus into a folder that needs only the C library.

Usage: archive.py FOLDER PREFIX...

FOLDER has the install, and the first PREFIX is the environment that it was built in. The others
are searched for licences.
"""

import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from conda_packages import packages_in
from notices import write_notices

# MKL opens one of each kind by the processor, and falls back on "def". Those for processors from
# before AVX2 are left out for that reason.
OPENED_BY_NAME = (
    *(f"lib/libmkl_{kind}.so.3" for kind in ("def", "avx2", "avx512", "avx10")),
    *(f"lib/libmkl_vml_{kind}.so.3" for kind in ("def", "cmpt", "avx2", "avx512", "avx10")),
    # With it, one process reads another's memory without a second copy.
    "lib/ucx/libuct_cma.so.0",
)
# Apart from bin/, so that they hide no cluster's own on the PATH.
LAUNCHER = {"bin/mpiexec": "libexec/mpiexec", "bin/hydra_pmi_proxy": "libexec/hydra_pmi_proxy"}
CERTIFICATES = "ssl/cacert.pem"


def loaded_by(files: Iterable[Path], prefix: Path) -> set[Path]:
    listing = subprocess.check_output(["ldd", *files], text=True, env={"PATH": "/usr/bin:/bin"})
    if missing := re.findall(r"(\S+) => not found", listing):
        sys.exit(f"cannot find {', '.join(sorted(set(missing)))}")
    found = (Path(path) for path in re.findall(r"=> (/.*) \(0x", listing))
    libraries = {path.parent.resolve() / path.name for path in found}
    return {path for path in libraries if path.is_relative_to(prefix)}


def with_paths_replaced(binary: bytes, old: str, new: str) -> bytes:
    """Each C string keeps its length, by padding."""
    if len(new) > len(old):
        sys.exit(f"{old} is too short a path to be replaced by {new}")

    def padded(string: re.Match[bytes]) -> bytes:
        return string[0].replace(old.encode(), new.encode()).ljust(len(string[0]), b"\0")

    return re.sub(re.escape(old.encode()) + rb"[^\0]*", padded, binary)


def copy_binary(source: Path, target: Path, prefix: Path) -> None:
    target.parent.mkdir(exist_ok=True)
    target.unlink(missing_ok=True)
    if source.name.startswith("libmkl_"):  # Its licence forbids any change.
        shutil.copy(source, target)
        return
    strip = prefix / "bin/x86_64-conda-linux-gnu-strip"
    subprocess.run([strip, "--strip-unneeded", "-o", target, source], check=True)
    # On installing, conda writes its prefix into libraries that have settings or certificates.
    binary = target.read_bytes()
    if bytes(prefix) in binary:
        binary = with_paths_replaced(
            binary, f"{prefix}/{CERTIFICATES}", "/etc/ssl/certs/ca-certificates.crt"
        )
        target.write_bytes(with_paths_replaced(binary, str(prefix), "/opt/tactus"))


def copy_libraries(libraries: Iterable[Path], folder: Path, prefix: Path) -> None:
    copies: dict[Path, Path] = {}
    for library in sorted(libraries):
        target = folder / library.relative_to(prefix)
        # libgomp is another name of libomp. Two copies would be two pools of threads.
        if first := copies.get(library.resolve()):
            target.symlink_to(first.name)
        else:
            copy_binary(library, target, prefix)
            copies[library.resolve()] = target


def main(folder: Path, prefixes: list[Path]) -> None:
    prefix = prefixes[0].resolve()
    own = [folder / "bin/tactus", *folder.glob("lib/*.so")]
    opened = {prefix / name for name in OPENED_BY_NAME}
    launcher = [prefix / name for name in LAUNCHER]
    libraries = opened | loaded_by([*own, *opened, *launcher], prefix)

    copy_libraries(libraries, folder, prefix)
    for source, target in LAUNCHER.items():
        copy_binary(prefix / source, folder / target, prefix)
    (folder / "libexec/tactus/mpiexec").unlink()
    (folder / "libexec/tactus/mpiexec").symlink_to("../mpiexec")
    (folder / CERTIFICATES).parent.mkdir()
    shutil.copy(prefix / CERTIFICATES, folder / CERTIFICATES)
    for file in own:
        # An RPATH goes before LD_LIBRARY_PATH, which may name another LibTorch.
        run_path = ["--force-rpath", "--set-rpath", "$ORIGIN/../lib"]
        subprocess.run(["patchelf", *run_path, file], check=True)

    taken = {str(path.resolve().relative_to(prefix)) for path in (*libraries, *launcher)}
    taken.add(CERTIFICATES)
    shipped = [name for name, package in packages_in(prefix).items() if taken & {*package.files}]
    write_notices(folder / "share/tactus/licenses", prefixes, shipped)


if __name__ == "__main__":
    main(Path(sys.argv[1]), [Path(prefix) for prefix in sys.argv[2:]])
