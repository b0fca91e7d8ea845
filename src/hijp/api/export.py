"""Writing a model or a dataset for other programs."""

from pathlib import Path

from hijp.core.errors import HijpError


def export(source: str | Path, out: str | Path, *, planner: str | None = None, overwrite: bool = False) -> Path:
    """Write `source` in the form that `out`'s ending names, and return `out`.

    Args:
        source: A model's name or folder, or a dataset's folder.
        out: `FILE.onnx` for a model's planner as one graph, a name with no ending for a float16 copy of a model
            without its training state, or `FILE.h5` for a dataset in stable-worldmodel's layout.
        planner: For ONNX, by default the model's own.
        overwrite: Replace `out` if it exists.
    """
    path, ending = Path(out), Path(out).suffix.lower()
    if ending not in ("", ".onnx", ".h5", ".hdf5"):
        raise HijpError(f"Cannot export to {out}. Use FILE.onnx or a folder for a model, and FILE.h5 for a dataset.")
    if planner is not None and ending != ".onnx":
        raise HijpError("Only an ONNX file holds one planner. Leave out --planner.")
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
