// Runs a model on OpenVINO's CPU device, through libopenvino_c.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <ranges>
#include <stdexcept>
#include <utility>

#include "lib/verify/runtime_api.h"

namespace onnx_fix::verify {
namespace {

/// The values of ov_element_type_e.
constexpr std::array<std::pair<DType, int>, 13> openvino_types{{
    {DType::boolean, 1},
    {DType::bfloat16, 2},
    {DType::float16, 3},
    {DType::float32, 4},
    {DType::float64, 5},
    {DType::int8, 7},
    {DType::int16, 8},
    {DType::int32, 9},
    {DType::int64, 10},
    {DType::uint8, 16},
    {DType::uint16, 17},
    {DType::uint32, 18},
    {DType::uint64, 19},
}};

auto find_openvino_type(DType dtype) {
  return std::ranges::find(openvino_types, dtype, &std::pair<DType, int>::first);
}

/// ov_shape_t.
struct OpenvinoShape {
  std::int64_t rank = 0;
  const std::int64_t* dims = nullptr;
};

/// Each level that passes an error on adds a line with its own source file.
std::string without_openvino_sources(std::string_view message) {
  std::string kept;
  for (const auto part : std::views::split(message, '\n')) {
    const std::string_view line(part.begin(), part.end());
    const bool is_place = line.starts_with("Exception from ") || line.starts_with("Check '");
    if (!is_place || !line.ends_with(':')) kept.append(line).append(" ");
  }
  return kept;
}

class Openvino {
 public:
  using Handle = std::shared_ptr<void>;

  explicit Openvino(std::string library) : library_(std::move(library)) {}

  template <class... Args>
  void call(const char* function, Args... args) const {
    check(call_in<int>(library_, function, args...));
  }

  /// Calls a function that leaves its result in its last argument.
  template <class Result, class... Args>
  Result ask(const char* function, Args... args) const {
    Result result{};
    call(function, args..., &result);
    return result;
  }

  template <class... Args>
  Handle make(const char* release, const char* create, Args... args) const {
    return own(ask<void*>(create, args...), release);
  }

  [[nodiscard]] Handle compile(const Handle& core, const std::string& path) const {
    const auto compile_file =
        reinterpret_cast<int (*)(void*, const char*, const char*, std::size_t, void**, ...)>(
            platform::load_function(library_, "ov_core_compile_model_from_file"));
    void* model = nullptr;
    // Without the hint, a processor that has bfloat16 computes in it.
    check(compile_file(core.get(), path.c_str(), "CPU", 6, &model, "INFERENCE_PRECISION_HINT",
                       "f32", "INFERENCE_NUM_THREADS", "1", "NUM_STREAMS", "1"));
    return own(model, "ov_compiled_model_free");
  }

  [[nodiscard]] Handle new_tensor(DType dtype, const Ints& dims) const {
    const auto type = find_openvino_type(dtype);
    if (type == openvino_types.end())
      throw std::runtime_error(fmt::format("cannot feed {}", dtype));
    return make("ov_tensor_free", "ov_tensor_create", type->second,
                OpenvinoShape{std::ssize(dims), dims.data()});
  }

  [[nodiscard]] std::vector<Datum> run(const Handle& model, const std::vector<Datum>& inputs,
                                       const std::vector<std::string>& outputs) const {
    const Handle request =
        make("ov_infer_request_free", "ov_compiled_model_create_infer_request", model.get());
    for (const Datum& input : inputs) {
      // OpenVINO drops the inputs that nothing reads, and those that have an initializer.
      if (!has_input(model, input.name)) continue;
      const Array& array = input.arrays.at(0);
      const Handle tensor = new_tensor(array.dtype, array.dims);
      std::ranges::copy(array.bytes, ask<char*>("ov_tensor_data", tensor.get()));
      call("ov_infer_request_set_tensor", request.get(), input.name.c_str(), tensor.get());
    }
    call("ov_infer_request_infer", request.get());
    std::vector<Datum> results;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const Handle tensor =
          make("ov_tensor_free", "ov_infer_request_get_output_tensor_by_index", request.get(), i);
      results.push_back({.name = outputs[i], .arrays = {read(tensor)}});
    }
    return results;
  }

 private:
  void check(int status) const {
    if (status == 0) return;
    const char* message = call_in<const char*>(library_, "ov_get_last_err_msg");
    throw std::runtime_error(without_openvino_sources(message != nullptr ? message : ""));
  }

  [[nodiscard]] Handle own(void* object, const char* release) const {
    return {object, reinterpret_cast<void (*)(void*)>(platform::load_function(library_, release))};
  }

  [[nodiscard]] bool has_input(const Handle& model, const std::string& name) const {
    void* port = nullptr;
    const int status =
        call_in<int>(library_, "ov_compiled_model_input_by_name", model.get(), name.c_str(), &port);
    const Handle owned = own(port, "ov_output_const_port_free");
    return status == 0;
  }

  [[nodiscard]] Array read(const Handle& tensor) const {
    const auto type =
        std::ranges::find(openvino_types, ask<int>("ov_tensor_get_element_type", tensor.get()),
                          &std::pair<DType, int>::second);
    if (type == openvino_types.end()) throw std::runtime_error("cannot read an output's type");
    OpenvinoShape shape;
    call("ov_tensor_get_shape", tensor.get(), &shape);
    const Ints dims(shape.dims, shape.dims + shape.rank);
    call("ov_shape_free", &shape);
    return copy_array(type->first, dims, ask<void*>("ov_tensor_data", tensor.get()));
  }

  std::string library_;
};

std::string openvino_version(const std::string& library) {
  const Openvino openvino(library);
  // ov_version_t: the build, as "2026.5.1-12345-abcdef", and a description.
  const std::string_view build =
      openvino.ask<std::array<const char*, 2>>("ov_get_openvino_version").front();
  const std::string_view version = build.substr(0, build.find('-'));
  // The element types are numbered by their place in a list, which a release may change.
  for (const auto& [dtype, code] : openvino_types) {
    const Openvino::Handle element = openvino.new_tensor(dtype, {1});
    if (openvino.ask<std::size_t>("ov_tensor_get_byte_size", element.get()) != byte_size(dtype, {}))
      throw std::runtime_error(fmt::format("release {} numbers its types differently", version));
  }
  return std::string(version);
}

LoadedModel load_in_openvino(const std::string& library, const std::string& path,
                             const std::vector<std::string>& outputs) {
  const Openvino openvino(library);
  const Openvino::Handle core = openvino.make("ov_core_free", "ov_core_create");
  return [openvino, core, model = openvino.compile(core, path), outputs](
             const std::vector<Datum>& inputs) { return openvino.run(model, inputs, outputs); };
}

}  // namespace

const RuntimeApi& openvino_api() {
  static constexpr RuntimeApi api{
      .name = "openvino",
      .title = "OpenVINO",
      .library = {.stem = "openvino_c",
                  .package_folder = "openvino/libs",
                  .variable = "ONNX_FIX_OPENVINO",
                  .version = openvino_version},
      .can_pass = [](DType dtype) { return find_openvino_type(dtype) != openvino_types.end(); },
      .load = load_in_openvino};
  return api;
}

}  // namespace onnx_fix::verify
