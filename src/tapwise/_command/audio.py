"""Audio files, read and written a piece at a time."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import soundfile

from tapwise._saving import replacing

if TYPE_CHECKING:
    from numpy.typing import NDArray

PIECE = 1 << 14  # frames; libsndfile's Vorbis encoder puts each write on the stack
BYTES = {"PCM_S8": 1, "PCM_U8": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8}
WAV_BYTES = (1 << 32) - (1 << 16)


@contextlib.contextmanager
def blaming(action: str, path: str) -> Iterator[None]:
    try:
        yield
    except soundfile.LibsndfileError as error:
        raise ValueError(f"cannot {action} {path!r}: {error.error_string}") from None


class ForwardFile(soundfile.SoundFile):
    """soundfile would seek after each read, at which the MP3 decoder prints errors."""

    def seekable(self) -> bool:
        return False


class Source:
    """Reads forward only, since pipes and some codecs cannot seek."""

    def __init__(self, path: str, files: contextlib.ExitStack) -> None:
        self.path = path
        # Python's open() says why a file is out of reach; libsndfile closes its own descriptor.
        with open(path, "rb") as file, blaming("read", path):
            self.file = files.enter_context(ForwardFile(os.dup(file.fileno())))
        self.rate, self.channels = self.file.samplerate, self.file.channels
        self.frames = self.file.frames if soundfile.SoundFile.seekable(self.file) else None
        self.position = 0
        self._recent = np.zeros((0, self.channels), np.float32)

    def read(self, count: int, dtype: str = "float64") -> NDArray[Any]:
        with blaming("read", self.path):
            samples = self.file.read(count, dtype, always_2d=True)
        self.position += len(samples)
        if not self.position:
            raise ValueError(f"{self.path!r} holds no audio")
        return samples

    def span(self, start: int, count: int) -> NDArray[Any]:
        """Frames from `start` on, with silence outside the file and for what was released."""
        if start + count > self.position:
            fresh = self.read(start + count - self.position, "float32")
            self._recent = np.concatenate([self._recent, fresh])
        first = self.position - len(self._recent)
        known = self._recent[max(start - first, 0) : max(start + count - first, 0)]
        samples = np.zeros((count, self.channels), np.float32)
        samples[max(first - start, 0) :][: len(known)] = known
        return samples

    def release(self, end: int) -> None:
        """Forget the frames before `end`."""
        while self.position < end and len(self.read(min(end - self.position, PIECE))):
            self._recent = self._recent[:0]
        self._recent = self._recent[max(end - self.position + len(self._recent), 0) :]


def encoding(path: str, like: Source) -> tuple[str, str]:
    """The format that the extension names, at the source's bit depth or the nearest."""
    extension = os.path.splitext(path)[1][1:].upper()
    kind = {"AIF": "AIFF", "OPUS": "OGG"}.get(extension, extension)
    # SD2 keeps its header in a second file.
    if kind not in soundfile.available_formats() or kind in ("RAW", "SD2"):
        raise ValueError(f"{path!r} needs an audio format's extension, such as .wav or .flac")
    own = like.file.subtype
    deep = BYTES.get(own, 0) > 2 or own.endswith(("_20", "_24", "_32"))
    choices = [own] * (own in BYTES) + ["PCM_24"] * deep + ["PCM_16"]
    subtype = next(
        (choice for choice in choices if soundfile.check_format(kind, choice)),
        "OPUS" if extension == "OPUS" else soundfile.default_subtype(kind),
    )
    size = (like.frames or 0) * like.channels * BYTES.get(subtype, 0)
    return "RF64" if kind == "WAV" and size > WAV_BYTES else kind, subtype


def check_room(descriptor: int) -> None:
    """Raise if the file cannot grow: libsndfile's encoders do not report a failed last write."""
    size = os.lseek(descriptor, 0, os.SEEK_END)
    os.write(descriptor, b"\0")
    os.ftruncate(descriptor, size)


class Sink:
    """A file that appears under its name only once `files` has closed without an error."""

    def __init__(self, path: str, like: Source, files: contextlib.ExitStack) -> None:
        kind, subtype = encoding(path, like)
        self.path, self.clipped = path, 0
        self.bounded = subtype not in ("FLOAT", "DOUBLE")
        self.steps = 2.0 ** (8 * BYTES[subtype] - 1) if subtype.startswith("PCM") else None
        descriptor = files.enter_context(replacing(path)).fileno()
        files.callback(check_room, descriptor)
        with blaming(f"write {like.channels} channels at {like.rate} Hz to", path):
            self.file = soundfile.SoundFile(
                os.dup(descriptor), "w", like.rate, like.channels, subtype, format=kind
            )
        files.enter_context(self.file)

    def write(self, samples: NDArray[Any]) -> None:
        if self.bounded:
            self.clipped += int(np.count_nonzero(abs(samples) > 1))
            samples = samples.clip(-1, 1)
        if self.steps:  # libsndfile rounds down
            samples = np.rint(samples * self.steps) / self.steps
        with blaming("write", self.path):
            for start in range(0, len(samples), PIECE):
                self.file.write(samples[start : start + PIECE])
