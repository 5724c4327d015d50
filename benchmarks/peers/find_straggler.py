"""usage: FOLDER. Finds the straggler, the breakdown of time and the overlap with HolisticTraceAnalysis."""

import sys
from contextlib import redirect_stdout

from hta.trace_analysis import TraceAnalysis

with redirect_stdout(sys.stderr):
    analysis = TraceAnalysis(trace_dir=sys.argv[1])
    (straggler,) = analysis.get_potential_stragglers(num_candidates=1)
    analysis.get_temporal_breakdown(visualize=False)
    analysis.get_comm_comp_overlap(visualize=False)
print(straggler)
