"""SpeexDSP's echo canceller, through ctypes."""

import ctypes
import ctypes.util

import numpy as np
import pytest
from scipy.signal import lfilter

SET_SAMPLING_RATE = 24


def library():
    name = ctypes.util.find_library("speexdsp")
    if not name:
        pytest.skip("libspeexdsp is not installed")
    speex = ctypes.CDLL(name)
    speex.speex_echo_state_init.restype = ctypes.c_void_p
    speex.speex_echo_ctl.argtypes = [ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p]
    speex.speex_echo_cancellation.argtypes = [ctypes.c_void_p] * 4
    speex.speex_echo_state_destroy.argtypes = [ctypes.c_void_p]
    return speex


def pcm(signal):
    return np.clip(np.round(signal * 32768), -32768, 32767).astype(np.int16)


def runner(far, mic, taps=4096, block=256, rate=16000):
    """A callable that cancels whole blocks from a fresh start, and returns 16-bit samples."""
    speex, far, mic = library(), pcm(far), pcm(mic)

    def run():
        clean = mic.copy()
        state = speex.speex_echo_state_init(block, taps)
        speex.speex_echo_ctl(state, SET_SAMPLING_RATE, ctypes.byref(ctypes.c_int(rate)))
        heard, played, out = (a.ctypes.data for a in (mic, far, clean))
        for i in range(0, 2 * (len(mic) - block + 1), 2 * block):
            speex.speex_echo_cancellation(state, heard + i, played + i, out + i)
        speex.speex_echo_state_destroy(state)
        return clean

    return run


def cancel(far, mic, **sizes):
    return runner(far, mic, **sizes)() / 32768


def notch(signal, radius=0.982):
    """The high-pass filter that Speex puts on the microphone at 16 kHz."""
    poles = [1, -2 * radius, radius**2 + 0.7 * (1 - radius) ** 2]
    return lfilter(radius * np.array([1, -2, 1]), poles, signal)
