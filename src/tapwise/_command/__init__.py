"""The `tapwise` command."""

from __future__ import annotations

import argparse
import signal
import sys
from collections.abc import Callable, Sequence

from tapwise._config import __version__

EXTRAS = {"soundfile": "audio", "tqdm": "audio", "matplotlib": "plot"}


def seconds(lowest: float, highest: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not lowest <= float(text) <= highest:
            raise argparse.ArgumentTypeError(
                f"give seconds from {lowest:g} to {highest:g}, not {text}"
            )
        return float(text)

    return number


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="tapwise", description="Adaptive filters for audio files.")
    top.add_argument("--version", action="version", version=f"tapwise {__version__}")
    cancel = top.add_subparsers(dest="command", required=True).add_parser(
        "cancel",
        help="remove a loudspeaker's echo from a recording",
        description="Remove the echo of FAR from MIC. The result has MIC's length and channels.",
    )
    cancel.add_argument("far", metavar="FAR", help="what the loudspeakers played")
    cancel.add_argument("mic", metavar="MIC", help="what the microphones heard")
    cancel.add_argument(
        "-o", "--output", metavar="CLEAN", required=True, help="its extension sets the format"
    )
    cancel.add_argument("--plot", metavar="IMAGE", help="also save a plot of the levels")
    cancel.add_argument(
        "--tail",
        type=seconds(0.01, 4),
        default=0.256,
        metavar="SECONDS",
        help="how long an echo to cover (default: %(default)s)",
    )
    cancel.add_argument(
        "--delay",
        type=seconds(-86400, 86400),
        default=0.0,
        metavar="SECONDS",
        help="roughly how far MIC lags FAR; needed only beyond 5 s either way",
    )
    return top


def main(arguments: Sequence[str] | None = None) -> int:
    options = parser().parse_args(arguments)
    # Unwinding removes the unfinished output.
    before = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        from tapwise._command.cancel import cancel

        print(
            cancel(
                options.far, options.mic, options.output, options.plot, options.tail, options.delay
            )
        )
        return 0
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except ModuleNotFoundError as error:
        package = str(error.name).partition(".")[0]
        if package not in EXTRAS:
            raise
        problem = f"this needs {package}: pip install 'tapwise[{EXTRAS[package]}]'"
    except OSError as error:
        problem = f"{error.filename!r}: {error.strerror}" if error.filename else str(error)
    except (ValueError, MemoryError) as error:
        problem = str(error) or "out of memory"
    finally:
        signal.signal(signal.SIGTERM, before)
    print(f"tapwise: {problem}", file=sys.stderr)
    return 1
