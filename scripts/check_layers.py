"""Checks every #include against the table of folders in docs/architecture.md.

Usage: check_layers.py [ROOT]
"""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

TABLE = "docs/architecture.md"
HEADING = "| Folder | Job | May include |"
PUBLIC_API = "include/tarsia/"
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')
QUOTED = re.compile(r"`([^`]+)`")

# For each folder, the starts of the paths that its files may include.
Layers = dict[str, set[str]]


def read_layers(root: Path) -> Layers:
    """A row names folders of earlier rows, which bring along their own, or single headers."""
    rows = (root / TABLE).read_text().partition(HEADING)[2].partition("\n\n")[0]
    layers: Layers = {}
    for row in rows.strip().splitlines()[1:]:
        folders, _, named = row.strip("|").split("|")
        allowed = {PUBLIC_API}
        if named.strip() == "all above":
            allowed |= layers.keys()
        for name in QUOTED.findall(named):
            if (root / "src" / name).is_file():
                allowed.add(f"src/{name}")
            elif earlier := layers.get(name) or layers.get(f"src/{name}/"):
                allowed |= earlier
            else:
                sys.exit(
                    f"{TABLE}: expected a header or the folder of an earlier row, found {name}"
                )
        layers |= {folder: allowed | {folder} for folder in QUOTED.findall(folders)}
    return layers


def includes(root: Path, source: Path) -> Iterator[tuple[int, str]]:
    """The line and path of each header that lies beside the file, or in a folder of headers."""
    folders = (source.parent, root / "src", root / "cli", root / "include")
    for number, line in enumerate(source.read_text().splitlines(), start=1):
        if match := INCLUDE.match(line):
            places = (folder / match[1] for folder in folders)
            if header := next(filter(Path.is_file, places), None):
                yield number, os.path.relpath(header, root)


def faults(root: Path) -> Iterator[str]:
    layers = read_layers(root)
    for top in sorted({"src"} | {folder.partition("/")[0] for folder in layers}):
        for source in sorted((root / top).rglob("*.[ch]")):
            path = source.relative_to(root).as_posix()
            folder = next(filter(path.startswith, layers), None)
            if folder is None:
                yield f"{path}: its folder has no row in {TABLE}"
                continue
            for number, header in includes(root, source):
                if not header.startswith(tuple(layers[folder])):
                    yield f"{path}:{number}: {folder} may not include {header}, by {TABLE}"


def main() -> None:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[1]
    sys.exit("\n".join(faults(root)) or None)


if __name__ == "__main__":
    main()
