// Runs a model in tract, with its optimizer, through the C API of release 0.23.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <stdexcept>
#include <utility>

#include "lib/verify/runtime_api.h"

namespace onnx_fix::verify {
namespace {

/// The values of tract's DatumType.
constexpr std::array<std::pair<DType, int>, 12> tract_types{{
    {DType::boolean, 0x01},
    {DType::uint8, 0x11},
    {DType::uint16, 0x12},
    {DType::uint32, 0x14},
    {DType::uint64, 0x18},
    {DType::int8, 0x21},
    {DType::int16, 0x22},
    {DType::int32, 0x24},
    {DType::int64, 0x28},
    {DType::float16, 0x32},
    {DType::float32, 0x34},
    {DType::float64, 0x38},
}};

auto find_tract_type(DType dtype) {
  return std::ranges::find(tract_types, dtype, &std::pair<DType, int>::first);
}

class TractModel {
 public:
  TractModel(std::string library, const std::string& path, std::vector<std::string> outputs)
      : library_(std::move(library)), outputs_(std::move(outputs)) {
    const Handle parser = make("tract_onnx_destroy", "tract_onnx_create");
    void* parsed = ask<void*>("tract_onnx_load", parser.get(), path.c_str());
    const auto count = ask<std::size_t>("tract_inference_model_input_count", parsed);
    for (std::size_t i = 0; i < count; ++i) {
      char* name = ask<char*>("tract_inference_model_input_name", parsed, i);
      inputs_.emplace_back(name);
      call_in<void>(library_, "tract_free_cstring", name);
    }
    // Each of these steps consumes the model before it.
    void* typed = ask<void*>("tract_inference_model_into_model", &parsed);
    runnable_ = make("tract_runnable_release", "tract_model_into_runnable", &typed);
  }

  std::vector<Datum> operator()(const std::vector<Datum>& inputs) const {
    std::vector<Handle> owned;
    std::vector<void*> fed;
    for (const std::string& name : inputs_) {
      const Datum* input = find_datum(inputs, name);
      if (input == nullptr) throw std::runtime_error(fmt::format("it needs a value for {}", name));
      fed.push_back(owned.emplace_back(tensor_of(input->arrays.at(0))).get());
    }
    const auto count = ask<std::size_t>("tract_runnable_output_count", runnable_.get());
    if (count != outputs_.size())
      throw std::runtime_error(fmt::format("it has {} outputs, not {}", count, outputs_.size()));
    // tract refuses a null pointer, which an empty vector would give.
    fed.push_back(nullptr);
    std::vector<void*> fetched(count + 1);
    const Handle state = make("tract_state_destroy", "tract_runnable_spawn_state", runnable_.get());
    call("tract_state_run", state.get(), fed.data(), fetched.data());
    std::vector<Datum> results;
    for (std::size_t i = 0; i < count; ++i) {
      results.push_back(
          {.name = outputs_[i], .arrays = {read(own(fetched[i], "tract_tensor_destroy"))}});
    }
    return results;
  }

 private:
  using Handle = std::shared_ptr<void>;

  template <class... Args>
  void call(const char* function, Args... args) const {
    if (call_in<int>(library_, function, args...) == 0) return;
    const char* message = call_in<const char*>(library_, "tract_get_last_error");
    throw std::runtime_error(message != nullptr ? message : "");
  }

  /// Calls a function that leaves its result in its last argument.
  template <class Result, class... Args>
  Result ask(const char* function, Args... args) const {
    Result result{};
    call(function, args..., &result);
    return result;
  }

  template <class... Args>
  Handle make(const char* destroy, const char* create, Args... args) const {
    return own(ask<void*>(create, args...), destroy);
  }

  [[nodiscard]] Handle own(void* object, const char* destroy) const {
    const auto function =
        reinterpret_cast<int (*)(void**)>(platform::load_function(library_, destroy));
    return {object, [function](void* owned) { function(&owned); }};
  }

  [[nodiscard]] Handle tensor_of(const Array& array) const {
    const auto type = find_tract_type(array.dtype);
    if (type == tract_types.end()) throw std::runtime_error("cannot feed " + array.type_text());
    std::vector<std::size_t> dims(array.dims.begin(), array.dims.end());
    dims.push_back(0);  // so that a scalar's shape is no null pointer either
    return make("tract_tensor_destroy", "tract_tensor_from_bytes", type->second, array.dims.size(),
                dims.data(), array.bytes.data());
  }

  [[nodiscard]] Array read(const Handle& tensor) const {
    int code = 0;
    std::size_t rank = 0;
    const std::size_t* dims = nullptr;
    const void* data = ask<const void*>("tract_tensor_as_bytes", tensor.get(), &code, &rank, &dims);
    const auto type = std::ranges::find(tract_types, code, &std::pair<DType, int>::second);
    if (type == tract_types.end()) throw std::runtime_error("cannot read an output's type");
    return copy_array(type->first, Ints(dims, dims + rank), data);
  }

  std::string library_;
  std::vector<std::string> inputs_;
  std::vector<std::string> outputs_;
  Handle runnable_;
};

std::string tract_version(const std::string& library) {
  // Older releases have other names for these.
  for (const char* function : {"tract_onnx_load", "tract_tensor_from_bytes"})
    platform::load_function(library, function);
  return call_in<const char*>(library, "tract_version");
}

LoadedModel load_in_tract(const std::string& library, const std::string& path,
                          const std::vector<std::string>& outputs) {
  // A backtrace would become a part of each message.
  setenv("RUST_LIB_BACKTRACE", "0", /*overwrite=*/1);
  return TractModel(library, path, outputs);
}

}  // namespace

const RuntimeApi& tract_api() {
  static constexpr RuntimeApi api{
      .name = "tract",
      .title = "tract",
      .library = {.stem = "tract",
                  .package_folder = "tract",
                  .variable = "ONNX_FIX_TRACT",
                  .version = tract_version},
      .can_pass = [](DType dtype) { return find_tract_type(dtype) != tract_types.end(); },
      .load = load_in_tract};
  return api;
}

}  // namespace onnx_fix::verify
