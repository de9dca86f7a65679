"""With NumPy alone, each public name works or says which extra it needs."""

import subprocess
import sys
from pathlib import Path


def test_numpy_alone():
    script = Path(__file__).with_name("numpy_alone.py")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
