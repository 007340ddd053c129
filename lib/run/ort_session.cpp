#include "lib/run/ort_session.h"

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <stdexcept>
#include <system_error>

#include "lib/platform/environment.h"
#include "lib/platform/shared_library.h"
#include "lib/run/ort_api.h"

namespace onnx_fix::verify {
namespace {

const ort::Base& ort_base(const std::string& library) {
  // The library reads this as it loads. DisableTelemetryEvents comes too late to stop all of it.
  platform::set_environment_variable("ORT_DISABLE_TELEMETRY", "1");
  const ort::Base* (*const get)() = ort::Entry{platform::load_function(library, "OrtGetApiBase")};
  return *get();
}

ort::Api ort_api(const std::string& library) {
  void* const* table = ort_base(library).table(ort::oldest_version);
  if (table == nullptr) throw std::runtime_error("it is older than ONNX Runtime 1.10");
  return {table};
}

bool has_large_data_file(const std::string& path) {
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path + ".data", error);
  return !error && size > (std::uintmax_t{1} << 30U);
}

template <class Object>
using OrtOwned = std::unique_ptr<Object, void (*)(Object*)>;

/// ONNX and ONNX Runtime number the element types alike only up to this one.
bool ort_numbers_it_alike(int type) {
  return type > 0 && type <= static_cast<int>(DType::float4e2m1);
}

}  // namespace

class OrtModel::State {
 public:
  State(const std::string& library, const std::string& path, bool optimizes)
      : api_(ort_api(library)) {
    env_ = make(api_.ReleaseEnv, api_.CreateEnv, ort::log_only_fatal, "onnx-fix");
    check(api_.DisableTelemetryEvents(env_.get()));
    check(api_.GetAllocatorWithDefaultOptions(&allocator_));
    const auto options = make(api_.ReleaseSessionOptions, api_.CreateSessionOptions);
    // With more threads some kernels race, and the result would not repeat.
    check(api_.SetIntraOpNumThreads(options.get(), 1));
    if (!optimizes)
      check(api_.SetSessionGraphOptimizationLevel(options.get(), ort::no_optimization));
    // It maps a data file, but would hold a packed copy of every matrix in memory.
    if (has_large_data_file(path)) {
      check(api_.AddSessionConfigEntry(options.get(), "session.disable_prepacking", "1"));
    }
    session_ = make(api_.ReleaseSession, api_.CreateSession, env_.get(),
                    std::filesystem::path(path).c_str(), options.get());
  }

  [[nodiscard]] std::vector<Datum> run(const std::vector<Datum>& inputs,
                                       const std::vector<std::string>& outputs) const {
    std::vector<OrtOwned<ort::Value>> owned;
    std::vector<const char*> input_names;
    std::vector<const ort::Value*> fed;
    for (const Datum& input : inputs) {
      if (input.arrays.empty() && !input.is_sequence) continue;  // an empty optional
      owned.push_back(input.is_sequence ? sequence_of(input.arrays) : tensor_of(input.arrays[0]));
      input_names.push_back(input.name.c_str());
      fed.push_back(owned.back().get());
    }
    std::vector<const char*> output_names;
    output_names.reserve(outputs.size());
    for (const std::string& name : outputs) output_names.push_back(name.c_str());
    std::vector<ort::Value*> values(outputs.size());
    check(api_.Run(session_.get(), nullptr, input_names.data(), fed.data(), fed.size(),
                   output_names.data(), output_names.size(), values.data()));
    for (ort::Value* value : values) owned.emplace_back(value, api_.ReleaseValue);

    std::vector<Datum> results;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const bool is_sequence = values[i] != nullptr && ask<int>(api_.HasValue, values[i]) != 0 &&
                               ask<int>(api_.GetValueType, values[i]) == ort::sequence_type;
      results.push_back({.name = outputs[i], .is_sequence = is_sequence});
      collect_arrays(values[i], results.back().arrays);
    }
    return results;
  }

 private:
  void check(ort::Status* status) const {
    if (status == nullptr) return;
    const OrtOwned<ort::Status> owned(status, api_.ReleaseStatus);
    throw std::runtime_error(api_.GetErrorMessage(status));
  }

  /// Calls a function that leaves its result in its last argument.
  template <class Result, class Function, class... Args>
  Result ask(Function function, Args... args) const {
    Result result{};
    check(function(args..., &result));
    return result;
  }

  template <class Object, class Function, class... Args>
  OrtOwned<Object> make(void (*release)(Object*), Function create, Args... args) const {
    return {ask<Object*>(create, args...), release};
  }

  [[nodiscard]] OrtOwned<ort::Value> tensor_of(const Array& array) const {
    const auto type = static_cast<int>(array.dtype);
    if (!ort_numbers_it_alike(type)) throw std::runtime_error("cannot feed " + array.type_text());
    auto value = make(api_.ReleaseValue, api_.CreateTensorAsOrtValue, allocator_, array.dims.data(),
                      array.dims.size(), type);
    if (array.dtype == DType::string) {
      std::vector<const char*> strings;
      strings.reserve(array.strings.size());
      for (const std::string& text : array.strings) strings.push_back(text.c_str());
      check(api_.FillStringTensor(value.get(), strings.data(), strings.size()));
    } else if (!array.bytes.empty()) {
      std::ranges::copy(array.bytes,
                        static_cast<char*>(ask<void*>(api_.GetTensorMutableData, value.get())));
    }
    return value;
  }

  [[nodiscard]] OrtOwned<ort::Value> sequence_of(const std::vector<Array>& arrays) const {
    std::vector<OrtOwned<ort::Value>> owned;
    std::vector<const ort::Value*> elements;
    elements.reserve(arrays.size());
    for (const Array& array : arrays) {
      elements.push_back(owned.emplace_back(tensor_of(array)).get());
    }
    return make(api_.ReleaseValue, api_.CreateValue, elements.data(), elements.size(),
                ort::sequence_type);
  }

  /// The runtime presents a map as two values, its keys and what they lead to.
  void collect_arrays(ort::Value* value, std::vector<Array>& arrays) const {
    if (value == nullptr || ask<int>(api_.HasValue, value) == 0) return;
    if (ask<int>(api_.IsTensor, value) != 0) {
      arrays.push_back(array_from(value));
      return;
    }
    const auto count = static_cast<int>(ask<std::size_t>(api_.GetValueCount, value));
    for (int i = 0; i < count; ++i) {
      collect_arrays(make(api_.ReleaseValue, api_.GetValue, value, i, allocator_).get(), arrays);
    }
  }

  [[nodiscard]] Array array_from(ort::Value* value) const {
    const auto info = make(api_.ReleaseTensorTypeAndShapeInfo, api_.GetTensorTypeAndShape, value);
    const int type = ask<int>(api_.GetTensorElementType, info.get());
    if (!ort_numbers_it_alike(type)) throw std::runtime_error("cannot read an output's type");
    Array array{.dtype = dtype_from_onnx(type),
                .dims = Ints(ask<std::size_t>(api_.GetDimensionsCount, info.get()))};
    check(api_.GetDimensions(info.get(), array.dims.data(), array.dims.size()));
    if (array.dtype == DType::string) {
      for (std::size_t i = 0; i < array.size(); ++i) {
        std::string& text = array.strings.emplace_back(
            ask<std::size_t>(api_.GetStringTensorElementLength, value, i), '\0');
        check(api_.GetStringTensorElement(value, text.size(), i, text.data()));
      }
    } else if (const std::size_t size = byte_size(array.dtype, array.dims).value_or(0); size > 0) {
      array.bytes.assign(static_cast<char*>(ask<void*>(api_.GetTensorMutableData, value)), size);
    }
    return array;
  }

  ort::Api api_;
  ort::Allocator* allocator_ = nullptr;
  OrtOwned<ort::Env> env_{nullptr, nullptr};
  OrtOwned<ort::Session> session_{nullptr, nullptr};
};

std::string ort_version(const std::string& library) {
  ort_api(library);
  return ort_base(library).version();
}

OrtModel::OrtModel(const std::string& library, const std::string& path, bool optimizes)
    : state_(std::make_unique<State>(library, path, optimizes)) {}

OrtModel::~OrtModel() = default;

std::vector<Datum> OrtModel::run(const std::vector<Datum>& inputs,
                                 const std::vector<std::string>& outputs) const {
  return state_->run(inputs, outputs);
}

}  // namespace onnx_fix::verify
