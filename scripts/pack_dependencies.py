"""Copies the libraries that Tactus needs besides LibTorch into a folder, for scripts/offline.

Usage: ./run with python3 scripts/pack_dependencies.py FOLDER
"""

import fnmatch
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

# The C++ runtime is among them because the others are built against a recent one.
PACKAGES = [
    *("catch2", "cli11", "fmt", "libhwy", "libstdcxx", "libutf8proc"),
    *("nlohmann_json", "pcre2", "spdlog", "tomlplusplus", "xxhash"),
    *("libabseil", "libcrc32c", "libprotobuf", "libzlib", "simdutf", "zlib", "zstd"),
    *("libexif", "libjpeg-turbo", "libpng"),
]
PROCESS_PARTS = ["args", "child", "env", "exe", "extend", "group", "handles", "io"]
PROCESS_PARTS += ["search_path", "start_dir"]
# Of Boost and ICU, only these and what they include are used.
HEADERS = [
    "boost/algorithm/string/replace.hpp",
    *(f"boost/process/v1/{part}.hpp" for part in PROCESS_PARTS),
    "boost/signals2.hpp",
    "boost/unordered/unordered_flat_map.hpp",
    "boost/unordered/unordered_flat_set.hpp",
    "unicode/utf8.h",
]
# Of these there is room only for the headers that are included, which no compiler changes.
TOO_LARGE = [
    f"boost/{name}" for name in ("algorithm", "asio", "fusion", "parameter", "process", "range")
]
LEFT_OUT = [
    *("bin/*", "share/doc/Catch2/*", "share/doc/pcre2/[!L]*", "share/man/*"),
    *("lib/libexif.a", "lib/libjpeg*", "lib/libpng*.a", "lib/libturbojpeg.a", "share/locale/*"),
    *("share/doc/libexif/*", "share/doc/libjpeg-turbo/[!L]*", "lib/cmake/libjpeg-turbo/*"),
    *("lib/libpcre2-16*", "lib/libpcre2-32*"),
    # Of Protocol Buffers, the runtime is used, and no generated code.
    *("lib/libprotobuf-lite*", "lib/libprotoc*", "lib/libupb*", "include/upb*"),
    *("include/google/protobuf/compiler/*", "include/google/protobuf/*.pb.h"),
    # These describe files that are left out, and PyTorch's CMake files would find them.
    "lib/cmake/protobuf/*",
    # Highway's operations for other processors than x86.
    *("include/hwy/ops/arm_*", "include/hwy/ops/[lprw]*"),
    # Boost's preprocessor with raised limits, and its workarounds for long-gone compilers.
    *("include/boost/preprocessor/*_512.hpp", "include/boost/preprocessor/*_1024.hpp"),
    "include/boost/mpl/aux_/preprocessed/[bdmn]*",
]
MOST_BYTES = 50_000_000


def package_files(prefix: Path) -> list[str]:
    records = [json.loads(path.read_text()) for path in (prefix / "conda-meta").glob("*.json")]
    files = {record["name"]: record["files"] for record in records}
    return [file for name in PACKAGES for file in files[name]]


def header_files(prefix: Path, compiler: str) -> list[str]:
    """Most of Boost's libraries go whole, since another compiler includes other headers."""
    source = "".join(f"#include <{header}>\n" for header in HEADERS)
    command = [compiler, "-std=c++20", f"-I{prefix}/include", "-M", "-xc++", "-"]
    words = subprocess.check_output(command, input=source, text=True).split()
    parts = {"boost/" + w.split("/boost/")[1].split("/")[0] for w in words if "/boost/" in w}
    for library in TOO_LARGE:
        parts.discard(library)
        parts |= {w[w.index(library) :] for w in words if f"/{library}/" in w}
    parts |= {"unicode/" + Path(w).name for w in words if "/unicode/" in w}
    roots = [prefix / "include" / part for part in parts]
    paths = [path for root in roots for path in (root, *root.rglob("*")) if path.is_file()]
    return [str(path.relative_to(prefix)) for path in paths]


def main(folder: Path) -> None:
    compiler = os.environ["CXX"]
    prefix = Path(compiler).parent.parent
    if folder.exists():
        sys.exit(f"{folder} exists already")
    for name in package_files(prefix) + header_files(prefix, compiler):
        if not any(fnmatch.fnmatch(name, pattern) for pattern in LEFT_OUT):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(prefix / name, folder / name, follow_symlinks=False)

    libraries = [path for path in (folder / "lib").glob("*.so*") if not path.is_symlink()]
    strip = compiler.rpartition("-")[0] + "-strip"
    subprocess.run([strip, "--strip-debug", *libraries], check=True)
    # Highway's sorting library is large and unused, but its CMake package insists on the file.
    for library in folder.glob("lib/libhwy_contrib.so.*.*"):
        library.write_bytes(b"")
    size = sum(path.lstat().st_size for path in folder.rglob("*") if not path.is_dir())
    print(f"{folder} holds {size / 1e6:.1f} MB")
    if size > MOST_BYTES:
        sys.exit(f"that is more than {MOST_BYTES / 1e6:.0f} MB")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
