"""The public types, from Doxygen's XML, as pages that the site's search can find."""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

TYPES = ("class", "struct", "union", "concept")
NAMESPACE = re.compile(r"namespace ([\w:]+) \{$")
# clang-format puts no comment on the end of a namespace of one line.
FORWARD_DECLARATION = re.compile(r"^namespace .* \{\n.*;\n\}$", re.M)
DEFINITION = re.compile(r"(?:class|struct|union|enum class|enum|using|concept) (\w+)(?: .*)?[ {=]")


@dataclass(frozen=True, order=True)
class Entry:
    """A type, or a function of a namespace."""

    header: str
    line: int
    name: str
    kind: str
    summary: str
    members: tuple[str, ...]
    url: str

    def markdown(self) -> str:
        summary = re.sub(r"([\\*_<>\[\]])", r"\\\1", self.summary)
        members = ", ".join(f"`{member}`" for member in self.members)
        return (
            f"## {self.name.removeprefix('tactus::')}\n\n"
            f"[`{self.kind} {self.name}`](../../doxygen/{self.url}), "
            f"in `{self.header}`. {summary}\n\n" + (f"Members: {members}.\n\n" if members else "")
        )


def entry_of(element: Element, name: str, members: list[str], url: str) -> Entry:
    location = next(element.iterfind("location"))
    summary = "".join(next(element.iterfind("briefdescription")).itertext())
    return Entry(
        header=location.get("declfile") or location.attrib["file"],
        line=int(location.attrib["line"]),
        name=name,
        kind=element.attrib["kind"].replace("typedef", "using"),
        summary=" ".join(summary.split()),
        members=tuple(dict.fromkeys(members)),
        url=url,
    )


def entries_of(compound: Element) -> Iterator[Entry]:
    name, page = compound.findtext("compoundname", ""), compound.attrib["id"] + ".html"
    members = [m for m in compound.iter("memberdef") if m.get("prot") != "private"]
    if compound.get("kind") == "namespace":
        for member in members:
            if member.get("kind") != "variable":
                values = [value.findtext("name", "") for value in member.iter("enumvalue")]
                anchor = member.attrib["id"].rpartition("_1")[2]
                own_name = f"{name}::{member.findtext('name')}"
                yield entry_of(member, own_name, values, f"{page}#{anchor}")
    elif compound.get("kind") in TYPES and compound.get("prot") != "private":
        names = [m.findtext("name", "") for m in members if m.get("kind") != "friend"]
        unwanted = re.compile(rf"operator|~|{re.escape(name.rpartition('::')[2])}$")
        yield entry_of(compound, name, [n for n in names if not unwanted.match(n)], page)


def read(xml: Path) -> list[Entry]:
    """In the order of the headers, with one entry for a function's overloads."""
    files = (ElementTree.parse(file) for file in xml.glob("*.xml"))
    entries = (e for file in files for c in file.iter("compounddef") for e in entries_of(c))
    return sorted({entry.name: entry for entry in sorted(entries, reverse=True)}.values())


def defined_in(header: Path) -> Iterator[str]:
    """The public types of a formatted header. This does not ask Doxygen, which it checks."""
    namespaces: list[str] = []
    for line in FORWARD_DECLARATION.sub("", header.read_text()).splitlines():
        if opened := NAMESPACE.match(line):
            namespaces.append(opened[1])
        elif line.startswith("}  // namespace"):
            namespaces.pop()
        elif defined := DEFINITION.match(line):
            name = "::".join([*namespaces, defined[1]])
            if name.startswith("tactus::") and "::detail::" not in name:
                yield name


def check(entries: list[Entry], include: Path) -> None:
    names = {entry.name for entry in entries}
    faults = [
        f"{header.relative_to(include)}: {name} is on no page"
        for header in sorted(include.rglob("*.h"))
        for name in defined_in(header)
        if name not in names
    ]
    for entry in entries:
        if "::detail::" in entry.name:
            faults.append(f"{entry.header}: {entry.name} is private, but on a page")
        elif entry.kind != "function" and not entry.summary:
            faults.append(f"{entry.header}:{entry.line}: {entry.name} has no /// comment")
    if faults:
        sys.exit("\n".join(f"error: {fault}" for fault in faults))


def pages(entries: list[Entry]) -> dict[str, str]:
    """A page for each folder of include/tactus."""
    texts: dict[str, str] = {}
    for entry in entries:
        folder = Path(entry.header).parent.name
        texts[folder] = texts.get(folder, f"# tactus/{folder}\n\n") + entry.markdown()
    return texts
