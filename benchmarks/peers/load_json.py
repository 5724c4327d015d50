"""usage: TRACE. Counts the events of Chrome JSON with Python's own parser."""

import json
import sys
from pathlib import Path

with Path(sys.argv[1]).open() as trace:
    print(len(json.load(trace)["traceEvents"]))
