"""The entry point: parse the command, run it, and turn a user's mistake into one message."""

import logging
import sys
from collections.abc import Sequence

import hijp
from hijp.cli.commands import COMMANDS
from hijp.cli.flags import parse
from hijp.core.errors import HijpError, look_up
from hijp.core.memory import is_out_of_memory
from hijp.core.progress import log
from hijp.core.version import __version__


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if arguments == ["--version"]:
        print(f"hijp {__version__}")
        return
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(logging.Formatter("\x1b[K%(message)s" if sys.stderr.isatty() else "%(message)s"))
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)
    try:
        _run(arguments)
    except HijpError as error:
        sys.exit(f"hijp: {error}")
    except BrokenPipeError:
        sys.exit(1)
    except OSError as error:
        sys.exit(f"hijp: {error}. Fix that and repeat the command.")
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        sys.exit("hijp: Out of memory. Close other programs, or use smaller pictures, batches or fewer workers.")
    except KeyboardInterrupt:
        log.warning("hijp: Interrupted. Repeat the command to resume.")
        sys.exit(130)


def _run(arguments: list[str]) -> None:
    if not arguments or arguments[0] in ("-h", "--help"):
        lines = "\n".join(f"  {name:<9}{command.run.__doc__}" for name, command in COMMANDS.items())
        overview = "usage: hijp COMMAND [--help] ...\n\nLearn to reach a goal picture from offline video and actions."
        print(f"{overview}\n\n{lines}", file=sys.stdout if arguments else sys.stderr)
        sys.exit(0 if arguments else 2)
    name, *words = arguments
    function, run, switches = look_up(COMMANDS, name, "command")
    run(**parse(getattr(hijp, function), words, f"hijp {name}", run.__doc__ or "", switches))
