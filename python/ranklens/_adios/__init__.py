"""Reading TAU's ADIOS2 output, with the library of the extra `adios2`."""

import sys
from pathlib import Path

from ranklens import _native


def register() -> None:
    """Python runs this folder as a script, which spares that process the import of the package."""
    if sys.executable:
        _native.read_adios_with(sys.executable, str(Path(__file__).parent))
