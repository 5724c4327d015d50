"""usage: TRACE. Counts the events of Chrome JSON with simdjson, which builds no Python objects for them."""

import sys
from typing import Any

import simdjson

trace: Any = simdjson.Parser().load(sys.argv[1])
print(len(trace["traceEvents"]))
