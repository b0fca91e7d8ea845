"""The entry point: parse the command, run it, and turn a user's mistake into one message."""

import logging
import sys
from collections.abc import Sequence

import tyro

from hijp.cli.commands import COMMANDS
from hijp.core.errors import HijpError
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
        tyro.extras.subcommand_cli_from_dict(
            COMMANDS,
            prog="hijp",
            description="Learn to reach a goal picture from offline video and actions.",
            args=arguments,
            config=(tyro.conf.FlagCreatePairsOff, tyro.conf.DisallowNone),
        )
    except HijpError as error:
        sys.exit(f"hijp: {error}")
    except BrokenPipeError:
        sys.exit(1)
    except OSError as error:
        sys.exit(f"hijp: {error}. Fix that and repeat the command.")
    except KeyboardInterrupt:
        log.warning("hijp: Interrupted. Repeat the command to resume.")
        sys.exit(130)
