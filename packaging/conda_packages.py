"""What conda has recorded of the packages in an environment."""

import json
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    build: str
    license: str
    prefix: Path
    files: tuple[str, ...]
    # The package as it was downloaded, whose info/ an environment does not get.
    unpacked: Path

    def home_page(self) -> str:
        about = json.loads((self.unpacked / "info/about.json").read_text())
        return str(about.get("home", ""))


def packages_in(prefix: Path) -> dict[str, Package]:
    packages = {}
    for path in sorted((prefix / "conda-meta").glob("*.json")):
        record = json.loads(path.read_text())
        packages[record["name"]] = Package(
            name=record["name"],
            version=record["version"],
            build=record["build"],
            license=record.get("license", ""),
            prefix=prefix,
            files=tuple(record["files"]),
            unpacked=Path(record["extracted_package_dir"]),
        )
    return packages
