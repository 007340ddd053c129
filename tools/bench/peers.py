"""What the Python libraries do to a model, or to a folder of models, in the benchmark.

usage: peers.py onnx|onnx-ir|onnx-ir-checked|symbolic_shape_infer INPUT OUTPUT
"""

import os
import sys


def with_onnx(source: str, target: str) -> None:
    import onnx

    model = onnx.load(source)
    if not os.path.exists(source + ".data"):
        onnx.checker.check_model(model)
        onnx.save(onnx.shape_inference.infer_shapes(model), target)
        return
    # Past 2 GiB, checking and inference work only on files.
    onnx.checker.check_model(source)
    onnx.shape_inference.infer_shapes_path(source, target + ".inferred")
    onnx.save(model, target, save_as_external_data=True, location="weights.data")


def with_onnx_ir(source: str, target: str, checked: bool) -> None:
    import onnx_ir

    model = onnx_ir.load(source)
    if checked:
        from onnx_ir.passes.common import CheckerPass, ShapeInferencePass

        model = ShapeInferencePass()(CheckerPass()(model).model).model
    external = "weights.data" if os.path.exists(source + ".data") else None
    onnx_ir.save(model, target, external_data=external)


def with_symbolic_shape_infer(source: str, target: str) -> None:
    import onnx
    from onnxruntime.tools.symbolic_shape_infer import SymbolicShapeInference

    onnx.save(SymbolicShapeInference.infer_shapes(onnx.load(source), auto_merge=True), target)


def main() -> None:
    library, source, target = sys.argv[1:]
    jobs = [(source, target)]
    if os.path.isdir(source):
        jobs = [(f"{source}/{name}", f"{target}/{name}") for name in os.listdir(source)]
    for job in jobs:
        if library == "onnx":
            with_onnx(*job)
        elif library == "symbolic_shape_infer":
            with_symbolic_shape_infer(*job)
        else:
            with_onnx_ir(*job, checked=library == "onnx-ir-checked")


if __name__ == "__main__":
    main()
