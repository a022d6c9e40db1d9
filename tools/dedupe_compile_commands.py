"""Keeps one command for each source file. clang-tidy would check a file once for each."""

import json
import sys
from pathlib import Path

path = Path(sys.argv[1])
by_file = {command["file"]: command for command in json.loads(path.read_text())}
path.write_text(json.dumps(list(by_file.values())))
