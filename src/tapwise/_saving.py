"""Saved state: a NumPy .npz archive of plain arrays, and a JSON header among them."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import IO, TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from typing_extensions import Self

FORMAT_VERSION = 1

_HEADER = "tapwise"


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A new file that takes the place of `path` only once it is complete."""
    target = os.path.realpath(path)
    partial = f"{target[: len(os.path.dirname(target)) + 100]}.{os.urandom(6).hex()}.partial"
    try:
        with open(partial, "xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if os.path.isfile(target):
            os.chmod(partial, os.stat(target).st_mode)
        os.replace(partial, target)
    except OSError as error:
        if error.filename not in (None, partial, target):
            raise
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        if os.path.exists(partial):
            os.remove(partial)


class Saveable:
    """Gives `save`, pickling and copying to a class that can export and restore itself."""

    def _export(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """Settings (what JSON holds, or arrays) and state (arrays of numbers)."""
        raise NotImplementedError

    def _restore(self, settings: dict[str, Any], state: dict[str, NDArray[Any]]) -> None:
        """Fill a bare instance from untrusted parts, or raise."""
        raise NotImplementedError

    def _extra_attributes(self) -> dict[str, Any]:
        """What a user has added to this object, which a pickle keeps and a file does not."""
        return {}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write everything to `path`, for `tapwise.load`. A failed write leaves the old file."""
        import json

        settings, state = self._export()
        arrays = {f"state.{name}": array for name, array in state.items()}
        arrays |= {f"setting.{k}": v for k, v in settings.items() if isinstance(v, np.ndarray)}
        header = {
            "version": FORMAT_VERSION,
            "class": _public_name(type(self)),
            "settings": {k: v for k, v in settings.items() if not isinstance(v, np.ndarray)},
            "arrays": sorted(arrays),
        }
        arrays[_HEADER] = np.frombuffer(json.dumps(header).encode(), np.uint8)
        with replacing(path) as file:
            np.savez(file, **arrays)  # type: ignore[arg-type]

    def __reduce__(self) -> tuple[Any, ...]:
        parts = (type(self), FORMAT_VERSION, *self._export())
        return rebuild, parts, self._extra_attributes() or None

    def __copy__(self) -> Self:
        twin = rebuild(type(self), FORMAT_VERSION, *self._export())
        vars(twin).update(self._extra_attributes())
        return twin


def rebuild(kind: Any, version: int, settings: dict[str, Any], state: dict[str, Any]) -> Any:
    """Pickles name this function, so it keeps its name and place."""
    _check_version(version)
    instance = kind.__new__(kind)
    instance._restore(settings, state)
    return instance


def load(path: str | os.PathLike[str]) -> Any:
    """Open a file that `save` wrote, in this or an earlier release. No code in it is run.

    Raises
    ------
    ValueError
        If the file is damaged, is not tapwise's, or comes from a later release.
    """
    import json

    with open(path, "rb") as file:
        try:
            arrays = _read_arrays(file)
            header = json.loads(arrays.pop(_HEADER).tobytes())
            _check_version(header["version"])
            if sorted(arrays) != header["arrays"]:
                raise ValueError("its arrays are not those that it lists")
            settings = header["settings"] | _section(arrays, "setting.")
            kind = _public_class(header["class"])
            return rebuild(kind, header["version"], settings, _section(arrays, "state."))
        except ImportError:
            raise
        except Exception as error:  # zipfile and numpy raise a dozen kinds at damaged input
            reason = f"it has no {error}" if isinstance(error, KeyError) else error
            raise ValueError(
                f"cannot load {os.fspath(path)!r} as a tapwise file: {reason}"
            ) from error


def _read_arrays(file: Any) -> dict[str, NDArray[Any]]:
    with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        # Files are written uncompressed, so one that swells is not ours.
        members = archive.zip.infolist()  # type: ignore[union-attr]
        if sum(member.file_size for member in members) > os.fstat(file.fileno()).st_size:
            raise ValueError("it claims more data than it holds")
        return {name: archive[name] for name in archive.files}


def _section(arrays: dict[str, NDArray[Any]], prefix: str) -> dict[str, NDArray[Any]]:
    return {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}


def _check_version(version: Any) -> None:
    if type(version) is not int or version < 1:
        raise ValueError(f"{version!r} is not a format version")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"it has format version {version}, newer than this release's {FORMAT_VERSION}; "
            "upgrade tapwise"
        )


def _public_name(kind: type) -> str:
    """As users write it after "tapwise."; a user's subclass is saved as its tapwise parent."""
    own = next(base for base in kind.__mro__ if base.__module__.startswith("tapwise."))
    packages = [part for part in own.__module__.split(".")[1:] if not part.startswith("_")]
    return ".".join([*packages, own.__name__])


def _public_class(name: str) -> type[Saveable]:
    import tapwise

    found: Any = tapwise
    for part in name.split("."):
        exported = part in getattr(found, "__all__", ()) or (
            found is tapwise and part in tapwise._SUBMODULES
        )
        found = getattr(found, part) if exported else None
    if not (isinstance(found, type) and issubclass(found, Saveable)):
        raise ValueError(f"it holds a {name!r}, which this release does not have")
    return found
