"""Writing a model or a dataset for other programs."""

from pathlib import Path

from hijp.core.errors import HijpError


def export(
    source: str | Path, out: str | Path, *, planner: str | None = None, runtime: bool = False, overwrite: bool = False
) -> Path:
    """Write `source` in the form that `out`'s ending names, and return `out`.

    Args:
        source: A model's name or folder, or a dataset's folder.
        out: `FILE.onnx` for a model's planner as one graph, a name with no ending for a float16 copy of a model
            without its training state, or `FILE.h5` for a dataset in stable-worldmodel's layout.
        planner: For ONNX and the runtime, by default the model's own.
        runtime: Make `out` a folder with the whole controller, which needs only NumPy, OpenCV and onnxruntime.
        overwrite: Replace `out` if it exists.
    """
    path, ending = Path(out), Path(out).suffix.lower()
    if runtime:
        if ending in (".onnx", ".h5", ".hdf5"):
            raise HijpError(f"--runtime writes a folder, and {out} names a file. Leave out the ending, or --runtime.")
        from hijp.exporting.runtime import export_runtime
        from hijp.model.store import load_model

        export_runtime(load_model(source, "cpu"), path, planner=planner, overwrite=overwrite)
        return path
    if ending not in ("", ".onnx", ".h5", ".hdf5"):
        raise HijpError(f"Cannot export to {out}. Use FILE.onnx or a folder for a model, and FILE.h5 for a dataset.")
    if planner is not None and ending != ".onnx":
        raise HijpError("Only an ONNX file or a runtime holds one planner. Leave out --planner.")
    if ending in (".h5", ".hdf5"):
        from hijp.exporting.hdf5 import export_hdf5

        return export_hdf5(source, path, overwrite=overwrite)
    from hijp.exporting.onnx import export_onnx  # These import torch, which a dataset does without.
    from hijp.model.store import load_model, save_compact_copy

    model = load_model(source, "cpu")
    if ending:
        export_onnx(model, path, planner=planner, overwrite=overwrite)
    else:
        save_compact_copy(model, path, overwrite)
    return path
