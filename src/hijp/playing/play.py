"""Opening a model's page."""

import threading
import webbrowser
from contextlib import suppress
from pathlib import Path

from hijp.core.errors import HijpError, check_range, import_extra
from hijp.core.progress import log
from hijp.evaluation.offline import imported_data
from hijp.model.model import Model
from hijp.model.store import load_model
from hijp.playing.messages import Stage
from hijp.playing.recording import RecordingStage
from hijp.playing.simulation import SimulationStage


def play(
    model: Model | str | Path,
    data: str | Path | None = None,
    *,
    port: int = 8642,
    no_browser: bool = False,
    seed: int = 0,
    device: str = "auto",
) -> None:
    """Serve a page on which to try a model, print its address, and return on Ctrl-C.

    The page runs the model's simulator in real time. For a model of a log it plans from held-out frames.

    Args:
        model: A model's folder, or a shipped model: tworoom, pusht, reacher or cube.
        data: A dataset to plan on in place of a simulator. A model of a log needs one, unless it keeps its own.
        port: The port on 127.0.0.1, or 0 for any free one.
        no_browser: Do not open the page in a browser.
        seed: Decides the problems, the disturbances and the noise of planners that sample.
        device: `auto`, `cpu`, `cuda` or `mps`.
    """
    check_range("The port", port, 0, 65535)
    import_extra("websockets", "play")
    from hijp.playing.server import listen, open_server

    with listen(port) as listener:
        stage = stage_for(model if isinstance(model, Model) else load_model(model, device), data, seed)
        address = "http://{}:{}/".format(*listener.getsockname())
        with suppress(KeyboardInterrupt):
            print(address, flush=True)
            log.info("Open that address in a browser. Ctrl-C stops.")
            if not no_browser:  # Some browsers hold their caller until they close.
                threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
            with open_server(stage, listener) as server:
                server.serve_forever()


def stage_for(model: Model, data: str | Path | None, seed: int) -> Stage:
    """The model's simulator, or else its recordings."""
    if data is None and model.spec.task is not None and not model.spec.actions.relative:
        return SimulationStage(model, seed)
    if (data := data or imported_data(model)) is None:
        raise HijpError("With no simulator, a model plans on held-out recordings. Pass their dataset with --data.")
    return RecordingStage(model, data, seed)
