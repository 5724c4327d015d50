"""usage: write_metrics.py FOLDER. With OTF2's own library, writes one location that measures two nodes."""

import sys

import otf2

with otf2.writer.open(sys.argv[1], timer_resolution=1) as trace:
    define = trace.definitions
    nodes = [define.system_tree_node(f"node-{number}") for number in range(2)]
    writer = trace.event_writer("meter", group=define.location_group("process", system_tree_parent=nodes[0]))
    (recorder,) = define.locations
    power = define.metric("power")
    meters = [define.metric_instance(power, recorder, scope=node) for node in nodes]
    for time, (meter, value) in enumerate([(1, 20.0), (0, 10.0), (1, 21.0), (0, 11.0), (0, 12.0)]):
        writer.metric(time, meters[meter], value)
