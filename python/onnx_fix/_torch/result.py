"""What `export` returns: a report that also gives the model, as an ONNXProgram does."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Collection
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import onnx

from onnx_fix._api import FilePath
from onnx_fix._report import Report
from onnx_fix._torch.destination import publish, workspace


@dataclass(frozen=True)
class Exported(Report):
    file: Path = field(default=Path(), repr=False, compare=False)
    # The temporary folder of a model that has no file of the user's. It lasts as long as this does.
    folder: Any = field(default=None, repr=False, compare=False)

    @staticmethod
    def of(report: Report, file: Path, folder: Any = None) -> Exported:
        values = {entry.name: getattr(report, entry.name) for entry in fields(Report)}
        return Exported(**values, file=file, folder=folder)

    @staticmethod
    def holding(report: Report, model: Path) -> Exported:
        """Takes the model and the files beside it out of their workspace."""
        folder = tempfile.TemporaryDirectory(prefix="onnx-fix-")
        moved = Path(shutil.move(model.parent, folder.name))
        return Exported.of(report, moved / model.name, folder)

    @property
    def model_proto(self) -> onnx.ModelProto:
        return onnx.load(self.file, format="protobuf")

    def save(self, destination: FilePath, *, external_data: bool | None = None) -> None:
        """By default the weights get a file of their own if they have one now."""
        path = Path(destination)
        model = onnx.load(self.file, format="protobuf", load_external_data=False)
        is_external = any(
            map(onnx.external_data_helper.uses_external_data, model.graph.initializer)
        )
        onnx.load_external_data_for_model(model, str(self.file.parent))
        with workspace(path) as scratch:
            onnx.save(
                model,
                scratch / path.name,
                format="protobuf",
                save_as_external_data=is_external if external_data is None else external_data,
                location=f"{path.name}.data",
            )
            publish(scratch / path.name, path)


def drop_weights(path: Path, names: Collection[str]) -> None:
    """Leaves the file as the exporter does without `export_params`."""
    model = onnx.load(path, format="protobuf", load_external_data=False)
    kept = [tensor for tensor in model.graph.initializer if tensor.name not in names]
    del model.graph.initializer[:]
    model.graph.initializer.extend(kept)
    onnx.load_external_data_for_model(model, str(path.parent))
    for file in list(path.parent.iterdir()):
        file.unlink()
    onnx.save(model, path, format="protobuf")
