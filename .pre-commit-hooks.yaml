- id: onnx-fix-check
  name: onnx-fix check
  description: Report ONNX models that were exported wrongly.
  entry: onnx-fix check
  language: python
  files: (?i)\.onnx$
  require_serial: true

- id: onnx-fix
  name: onnx-fix
  description: Repair ONNX models in place.
  entry: onnx-fix --in-place
  language: python
  files: (?i)\.onnx$
  require_serial: true
