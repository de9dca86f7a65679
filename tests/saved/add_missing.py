"""Saves each class that has no file here yet. Files that exist never change."""

import sys
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))

from contract import Subject, all_cases  # noqa: E402
from learners import LEARNERS, learn_half  # noqa: E402

for case in all_cases():
    path = HERE / f"{case.kind.__name__}.npz"
    if not path.exists():
        subject = Subject(case, case.layouts[0], case.dtypes[0])
        x, d = subject.signals()
        f = subject.build()
        f.process(x[:333], d[:333])
        f.save(path)
        np.save(path.with_suffix(".next.npy"), f.process(x[333:], d[333:]).output)

for name, build in LEARNERS.items():
    path = HERE / f"{name}.npz"
    if not path.exists():
        learner = build()
        learn_half(learner, 0)
        learner.save(path)
        np.save(path.with_suffix(".next.npy"), learn_half(learner, 1))
