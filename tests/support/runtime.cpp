#include "tests/support/runtime.h"

#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "tests/support/process.h"

namespace onnx_fix::testing {
namespace {

Ort::Env& runtime_environment() {
  static Ort::Env environment(ORT_LOGGING_LEVEL_FATAL);
  return environment;
}

Ort::Value to_runtime_value(const Array& array) {
  auto value = Ort::Value::CreateTensor(Ort::AllocatorWithDefaultOptions(), array.shape.data(),
                                        array.shape.size(),
                                        static_cast<ONNXTensorElementDataType>(array.dtype));
  std::ranges::copy(array.bytes, static_cast<char*>(value.GetTensorMutableRawData()));
  return value;
}

Array from_runtime_value(const Ort::Value& value) {
  const auto type = value.GetTensorTypeAndShapeInfo();
  const auto* bytes = static_cast<const char*>(value.GetTensorRawData());
  return {.dtype = static_cast<DType>(type.GetElementType()),
          .shape = type.GetShape(),
          .bytes = std::string(bytes, bytes + value.GetTensorSizeInBytes())};
}

}  // namespace

Arrays run_model(const std::string& path, const Arrays& feeds, Optimizer optimizer) {
  const auto& environment = runtime_environment();
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(1);
  if (optimizer == Optimizer::off) options.SetGraphOptimizationLevel(ORT_DISABLE_ALL);
  Ort::Session session(environment, path.c_str(), options);

  std::vector<const char*> input_names;
  std::vector<Ort::Value> inputs;
  for (const auto& [name, array] : feeds) {
    input_names.push_back(name.c_str());
    inputs.push_back(to_runtime_value(array));
  }
  const auto names = session.GetOutputNames();
  std::vector<const char*> output_names(names.size());
  std::ranges::transform(names, output_names.begin(),
                         [](const auto& name) { return name.c_str(); });

  const auto values = session.Run(Ort::RunOptions(), input_names.data(), inputs.data(),
                                  inputs.size(), output_names.data(), output_names.size());
  Arrays outputs;
  for (std::size_t i = 0; i < names.size(); ++i) outputs[names[i]] = from_runtime_value(values[i]);
  return outputs;
}

std::string run_failure(const std::string& path, const Arrays& feeds, const Arrays& want,
                        std::optional<double> tolerance, Optimizer optimizer) {
  runtime_environment();  // set up once, not in every child
  const auto result = Process([&] {
                        const auto difference =
                            mismatch(run_model(path, feeds, optimizer), want, tolerance);
                        if (!difference.empty()) throw std::runtime_error(difference);
                        return 0;
                      }).wait();
  if (result.exit == 0) return {};
  return result.exit == 1 ? result.err : "crashed with status " + std::to_string(result.exit);
}

}  // namespace onnx_fix::testing
