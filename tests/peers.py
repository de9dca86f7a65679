"""Running the libraries that the drop-ins stand for."""

import sys

import numpy as np


def assert_same(ours, theirs, tolerance=1e-8):
    """Shapes agree, and values to `tolerance` of the largest."""
    if isinstance(theirs, tuple):
        assert isinstance(ours, tuple)
        for mine, other in zip(ours, theirs, strict=True):
            assert_same(mine, other, tolerance)
        return
    assert np.shape(ours) == np.shape(theirs)
    scale = np.max(np.abs(np.asarray(theirs) * 1.0), initial=0)
    assert np.isfinite(scale)
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * scale)


class _LenientArray(np.ndarray):
    def __setitem__(self, index, value):
        super().__setitem__(index, np.asarray(value).item() if np.size(value) == 1 else value)


class _LenientNumpy:
    def __getattr__(self, name):
        function = getattr(np, name)
        if name not in ("zeros", "ones", "empty", "zeros_like"):
            return function
        return lambda *args, **kwargs: function(*args, **kwargs).view(_LenientArray)


def allow_arrays_as_scalars(monkeypatch, module):
    """Let a peer's module store a one-element array in an element, as NumPy did before 2.4."""
    monkeypatch.setattr(sys.modules[module], "np", _LenientNumpy())
