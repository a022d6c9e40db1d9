"""Checks that each folder under src/ includes only from the folders before it."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def read_layers() -> list[str]:
    found = re.search(r"set\(JITSCOPE_LAYERS ([^)]*)\)", (ROOT / "CMakeLists.txt").read_text())
    assert found
    return [*found[1].split(), "cli"]


# What runs inside other people's processes, or in the kernel, takes as little as it can.
LIBRARIES = {
    "lib": {"base", "arch", "formats", "lib"},
    "bpf": {"arch", "formats", "unwind"},
    "jvm": {"base", "formats", "hotspot", "jvm"},
    "lib_object": {"base", "formats", "symbols", "lib"},
}


def allowed_for(layer: str, layers: list[str]) -> set[str]:
    if layer in LIBRARIES:
        return LIBRARIES[layer]
    allowed = set(layers[: layers.index(layer) + 1])
    # Views read only the profile, so that they work on any machine.
    return (
        allowed - {"capture", "runtimes", "record", "import"}
        if layer in ("views", "exports", "tui")
        else allowed
    )


def main() -> int:
    layers = read_layers()
    problems = [
        f"{path.relative_to(ROOT)} may not include from {included}/"
        for path in sorted(ROOT.glob("src/*/*.[ch]"))
        for included in re.findall(r'#include "(\w+)/', path.read_text())
        if included not in allowed_for(path.parent.name, layers)
    ]
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
