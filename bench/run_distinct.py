"""Runs copies of a program, each with its own build id. Usage: PROGRAM BUILD_ID COUNT ARG..."""

import os
import sys
from pathlib import Path

# A copy outlasts its process, as an installed program does, so that the recorder finds it.
KEPT_COPIES = 1000


def main(program: str, build_id: str, count: str, *arguments: str) -> None:
    old_id = bytes.fromhex(build_id)
    before, after = Path(program).read_bytes().split(old_id)
    for number in range(int(count)):
        copy = Path(f"copy-{number}")
        copy.write_bytes(before + (number + 1).to_bytes(len(old_id), "big") + after)
        copy.chmod(0o755)
        if os.waitpid(os.posix_spawn(copy, [copy.name, *arguments], os.environ), 0)[1]:
            sys.exit(f"{copy} failed")
        Path(f"copy-{number - KEPT_COPIES}").unlink(missing_ok=True)
        print(number + 1, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
