import numpy as np
import pytest

from tapwise import _fft

SIZES = [*sorted({_fft.next_size(n) for n in range(1, 2049)}), 16 * 625, 16 * 729, 65536]


def numpy_spectrum(planes, dtype):
    bins = len(planes) // 2
    if np.dtype(dtype).kind == "c":
        spectrum = np.fft.fft(planes[:bins] + 1j * planes[bins:])
    else:
        spectrum = np.fft.fft(planes, 4 * bins)[4 * np.arange(bins) - 1]
    return np.r_[spectrum.real, spectrum.imag]


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
def test_transforms_equal_numpys(dtype):
    rng = np.random.default_rng(0)
    for bins in SIZES:
        signal = rng.normal(size=2 * bins)
        spectrum = numpy_spectrum(signal, dtype)
        for given, expected, inverse in (signal, spectrum, False), (spectrum, signal, True):
            error = _fft.transform(given, dtype, inverse) - expected
            assert np.linalg.norm(error) < 4 * np.finfo(dtype).eps * np.linalg.norm(expected), bins


def test_sizes_fit_common_blocks_and_waste_little():
    for block in 64, 80, 160, 256, 320, 480, 960:
        assert _fft.next_size(block) == block
    assert all(n <= _fft.next_size(n) <= 4 * n / 3 for n in range(64, 5000))


def test_other_sizes_are_refused():
    with pytest.raises(ValueError, match="no transform"):
        _fft.transform(np.zeros(2 * 112), "float64")
