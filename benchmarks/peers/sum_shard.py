"""usage: SHARD COUNT. Adds up the exclusive time of Chimbuko's records with PyPI's unqlite, in seconds."""

import sys

from unqlite import UnQLite

# Reopening keeps the library's memory in bounds.
RECORDS_PER_OPENING = 10_000

count, microseconds = int(sys.argv[2]), 0
for first in range(0, count, RECORDS_PER_OPENING):
    with UnQLite(sys.argv[1]) as database:
        anomalies, indices = database.collection("anomalies"), range(first, min(count, first + RECORDS_PER_OPENING))
        microseconds += sum(anomalies.fetch(index)["runtime_exclusive"] for index in indices)
print(microseconds / 1e6)
