"""Random MPI programs, a simulator that knows who waited for whom, and checks of `waits` against that truth.

Nothing here shares code with ranklens. It follows the MPI standard, docs/waits.md and docs/stored.md.

    generator, phases   a seed becomes a `program`, with one planted delay
    simulator, library  a program becomes timed calls, each with what it was blocked for
    truth               those calls become waits
    recording           those calls become a recording
    c_source, real      a program becomes C, and runs under a real MPI
    checks              what ranklens must answer

test_simulated.py checks a few hundred programs. For more, from the project's root:

    cargo build --release
    RANKLENS=target/release/ranklens PYTHONPATH=python/tests python3 -m simulated --programs 10000

`--show SEED -o DIR` keeps one program's source, recording and true waits.
"""
