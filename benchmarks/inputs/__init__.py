"""Makes the traces and programs that the benchmarks run on."""
