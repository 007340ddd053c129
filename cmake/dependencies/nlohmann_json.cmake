onnx_fix_fetch(json nlohmann_json-3.12.0-py3-none-any.whl
  5f6132720fb25d0d70bf0742f8397b49a540dcc193e7312a914f6aa49f054810 *)
onnx_fix_licence(nlohmann_json ${json}/nlohmann_json-3.12.0.dist-info/licenses/LICENSE)
onnx_fix_header_library(nlohmann_json::nlohmann_json ${json}/nlohmann_json/include)
