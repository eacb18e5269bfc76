"""book.py XML SOURCE: writes mdBook's source folder from the manual and from Doxygen's XML.

docs/index.md is the table of contents. A link that leaves docs/ leads to a copy of what it names,
so that the site stands alone.
"""

import os
import re
import shutil
import sys
from pathlib import Path

import cpp_types

ROOT = Path(__file__).resolve().parents[2]
DOCS = ROOT / "docs"
# Code is matched only to be passed over.
CODE_OR_LINK = re.compile(r"^```.*?^```|`[^`\n]*`|\]\((?!\w+:)([^)#\s]+)([^)\s]*)\)", re.M | re.S)
HEADING_OR_ROW = re.compile(r"^#+ (.*)|^\| \[(.*?)\]\((.*?)\)", re.M)
LANGUAGES = {".cpp": "cpp", ".h": "cpp", ".py": "python", ".toml": "toml", ".yml": "yaml"}


def place_of(source: Path) -> Path:
    """Where a file or a folder of the clone is in the book."""
    if source.is_relative_to(DOCS) and not source.is_relative_to(DOCS / "site"):
        return source.relative_to(DOCS)
    name = re.sub(r"\W+", "-", str(source.relative_to(ROOT)).removesuffix(".md")).strip("-")
    return Path("project", f"{name.lower()}.md")


def listing_of(source: Path) -> str:
    """A page that shows a file, or the files directly in a folder."""
    page = f"# {source.relative_to(ROOT)}\n\n"
    for file in sorted(source.iterdir()) if source.is_dir() else [source]:
        if file != source:
            page += f"## {file.name}{'/' if file.is_dir() else ''}\n\n"
        if file.is_file() and b"\0" not in file.read_bytes():
            page += f"````{LANGUAGES.get(file.suffix, 'text')}\n{file.read_text()}````\n\n"
    return page


class Book:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.sources: set[Path] = set()

    def write(self, place: Path, text: str) -> None:
        (self.folder / place).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / place).write_text(text)

    def add(self, source: Path) -> None:
        """Adds a page and all that it links to."""
        if source in self.sources:
            return
        self.sources.add(source)
        place = place_of(source)

        def relink(match: re.Match[str]) -> str:
            if not match[1]:
                return match[0]
            target = (source.parent / match[1]).resolve()
            self.add(target)
            return f"]({os.path.relpath(place_of(target), place.parent)}{match[2]})"

        if source.suffix == ".md":
            self.write(place, CODE_OR_LINK.sub(relink, source.read_text()))
        elif place.suffix == ".md":
            self.write(place, listing_of(source))
        else:
            (self.folder / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, self.folder / place)


def add_cpp_pages(book: Book, xml: Path) -> list[str]:
    """Returns their lines of the summary."""
    entries = cpp_types.read(xml)
    cpp_types.check(entries, ROOT / "include")
    pages = cpp_types.pages(entries)
    overview = (book.folder / "reference/cpp.md").read_text()
    for folder, text in pages.items():
        book.write(Path(f"reference/cpp/{folder}.md"), text)
        if f"`tactus/{folder}`" not in overview:
            sys.exit(f"error: docs/reference/cpp.md does not list `tactus/{folder}`")
        overview = overview.replace(f"`tactus/{folder}`", f"[`tactus/{folder}`](cpp/{folder}.md)")
    overview += "\n[All declarations](../doxygen/annotated.html) have an index of their own.\n"
    book.write(Path("reference/cpp.md"), overview)
    return [f"  - [tactus/{folder}](reference/cpp/{folder}.md)" for folder in pages]


def main(xml: Path, folder: Path) -> None:
    book = Book(folder)
    index = DOCS / "index.md"
    book.add(index)
    summary, listed = ["[The manual](index.md)\n"], {index}
    for heading, title, link in HEADING_OR_ROW.findall(index.read_text())[1:]:
        if heading:
            summary.append(f"\n# {heading}\n")
            continue
        source = (DOCS / link).resolve()
        listed.add(source)
        summary.append(f"- [{title}]({place_of(source)})")
        if link == "reference/cpp.md":
            summary += add_cpp_pages(book, xml)

    if unlisted := set(DOCS.rglob("*.md")) - listed:
        sys.exit(f"error: docs/index.md lacks {', '.join(sorted(map(str, unlisted)))}")
    summary.append("- [Files that the pages link to]()")
    for source in sorted(book.sources - listed):
        if place_of(source).suffix == ".md":
            summary.append(f"  - [{source.relative_to(ROOT)}]({place_of(source)})")
    book.write(Path("SUMMARY.md"), "\n".join(summary) + "\n")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
