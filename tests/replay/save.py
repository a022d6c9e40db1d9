"""Saves replay cases for this machine's processor. They have yet to be reduced.

Usage: save.py BUILD OUTPUT [NAME...]    saves those cases in OUTPUT, or all that are missing
"""

import platform
import sys
from pathlib import Path

import aarch64_recipes
import recipes

HERE = Path(__file__).resolve().parent
# For each processor, its cases' folder and their recipes.
PROCESSORS = {
    "x86_64": (HERE, recipes.RECIPES),
    "aarch64": (HERE / "aarch64", aarch64_recipes.RECIPES),
}


def main():
    build, output, *names = sys.argv[1:]
    folder, known = PROCESSORS[platform.machine()]
    if unknown := set(names) - set(known):
        sys.exit(f"There is no recipe named {unknown.pop()}. Add it in tests/replay.")
    names = names or [name for name in known if not (folder / f"{name}.case").exists()]
    failed = [
        n
        for n in names
        if not known[n].save(Path(build).resolve(), Path(output).resolve() / f"{n}.case")
    ]
    if failed:
        sys.exit(f"These were not saved: {' '.join(failed)}")


if __name__ == "__main__":
    main()
