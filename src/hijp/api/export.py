"""Writing a model or a dataset for other programs."""

from pathlib import Path

from hijp.core.errors import HijpError
from hijp.core.progress import log


def export(
    source: str | Path,
    out: str | Path,
    *,
    planner: str | None = None,
    runtime: bool = False,
    force: bool = False,
    overwrite: bool = False,
) -> Path:
    """Write `source` in the form that `out`'s ending names, and return `out`.

    Args:
        source: A model's name or folder, or a dataset's folder.
        out: `FILE.onnx` for a model's planner as one graph, a name with no ending for a float16 copy of a model
            without its training state, or `FILE.h5` for a dataset in stable-worldmodel's layout.
        planner: For ONNX and the runtime, by default the model's own.
        runtime: Make `out` a folder with the whole controller, which needs only NumPy, OpenCV and onnxruntime.
        force: Export a run that is unfinished, or whose verdict says not to put it on a robot.
        overwrite: Replace `out` if it exists.
    """
    path, ending = Path(out), Path(out).suffix.lower()
    if runtime and ending in (".onnx", ".h5", ".hdf5"):
        raise HijpError(f"--runtime writes a folder, and {out} names a file. Leave out the ending, or --runtime.")
    if not runtime and ending not in ("", ".onnx", ".h5", ".hdf5"):
        raise HijpError(f"Cannot export to {out}. Use FILE.onnx or a folder for a model, and FILE.h5 for a dataset.")
    is_for_robot = runtime or ending == ".onnx"
    if planner is not None and not is_for_robot:
        raise HijpError("Only an ONNX file or a runtime holds one planner. Leave out --planner.")
    if ending in (".h5", ".hdf5"):
        from hijp.exporting.hdf5 import export_hdf5

        return export_hdf5(source, path, overwrite=overwrite)
    from hijp.exporting.onnx import export_onnx  # These import torch, which a dataset does without.
    from hijp.exporting.runtime import export_runtime
    from hijp.model.judgement import read_judgement
    from hijp.model.store import load_model, save_compact_copy

    model = load_model(source, "cpu")
    done, steps = model.training["steps_done"], model.training["steps"]
    if done < steps and not force:
        raise HijpError(
            f"{source} is unfinished, at {done:,} of {steps:,} training steps. Repeat the training command to finish "
            "it, or pass --force to export it as it is."
        )
    if not is_for_robot:
        save_compact_copy(model, path, overwrite)
        return path
    judgement = read_judgement(model)
    if judgement and not judgement.fit_for_robot and not force:
        raise HijpError(
            f"The verdict on {source} is not to put it on a robot. {' '.join(judgement.verdict)} "
            "To export it all the same, pass --force."
        )
    if not (judgement or model.spec.task):
        log.warning(f"{source} has no verdict yet. Run hijp eval on it before it drives a robot.")
    write = export_runtime if runtime else export_onnx
    write(model, path, planner=planner, verdict=judgement.verdict if judgement else None, overwrite=overwrite)
    return path
