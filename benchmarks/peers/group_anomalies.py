"""usage: TABLES. Groups anomalies by function, path, bin of severity and rank with DuckDB, and adds the groups up."""

import json
import sys

import duckdb

GROUPING = """
select count(*), sum(severity), sum(time_lost), function, call_path, ceil(10 * severity / largest), rank
from read_parquet($table), (select max(severity) largest from read_parquet($table)) group by all
"""

groups = duckdb.execute(GROUPING, {"table": f"{sys.argv[1]}/anomalies.parquet"}).fetchall()
print(json.dumps({"count": sum(group[0] for group in groups), "severity": sum(group[1] for group in groups)}))
