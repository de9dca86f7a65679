"""What this installation is."""

import numpy as np

from tapwise import _tables

__version__ = "0.1.0"


def show_config() -> None:
    """Print the version and the instruction set in use, which `TAPWISE_ISA` can force."""
    print(f"tapwise {__version__}, on NumPy {np.__version__}")
    print(f"instruction set: {_tables.isa} (available: {', '.join(_tables.available_isas)})")
