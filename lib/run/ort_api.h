#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>

// The part of ONNX Runtime's C interface that onnx-fix calls. The library hands out a table of
// functions whose places never change, so a build needs none of its files.

namespace onnx_fix::verify::ort {

struct Allocator;
struct Env;
struct Session;
struct SessionOptions;
struct Status;
struct TensorInfo;
struct Value;

/// What OrtGetApiBase returns.
struct Base {
  void* const* (*table)(std::uint32_t version);
  const char* (*version)();
};

/// The table only grows, so the oldest version that has our calls admits the most releases.
inline constexpr std::uint32_t oldest_version = 10;
inline constexpr int log_only_fatal = 4;
inline constexpr int no_optimization = 0;
inline constexpr int sequence_type = 2;

/// Converts to whichever function it is taken for.
struct Entry {
  void* address;
  template <class Function>
  operator Function*() const {  // NOLINT(google-explicit-constructor)
    return reinterpret_cast<Function*>(address);
  }
};

struct Api {
  /// A function that can fail. It gives null if it did not.
  template <class... Arguments>
  using Call = Status* (*)(Arguments...);
  template <class Object>
  using Release = void (*)(Object*);
  using Names = const char* const*;
  using Values = const Value* const*;
  using Path = const std::filesystem::path::value_type*;

  void* const* table;
  [[nodiscard]] Entry at(std::size_t place) const { return {table[place]}; }

  const char* (*GetErrorMessage)(const Status*) = at(2);
  Call<int, const char*, Env**> CreateEnv = at(3);
  Call<const Env*> DisableTelemetryEvents = at(6);
  Call<const Env*, Path, const SessionOptions*, Session**> CreateSession = at(7);
  Call<Session*, const void*, Names, Values, std::size_t, Names, std::size_t, Value**> Run = at(9);
  Call<SessionOptions**> CreateSessionOptions = at(10);
  Call<SessionOptions*, int> SetSessionGraphOptimizationLevel = at(23);
  Call<SessionOptions*, int> SetIntraOpNumThreads = at(24);
  Call<Allocator*, const std::int64_t*, std::size_t, int, Value**> CreateTensorAsOrtValue = at(48);
  Call<const Value*, int*> IsTensor = at(50);
  Call<Value*, void**> GetTensorMutableData = at(51);
  Call<Value*, Names, std::size_t> FillStringTensor = at(52);
  Call<const TensorInfo*, int*> GetTensorElementType = at(60);
  Call<const TensorInfo*, std::size_t*> GetDimensionsCount = at(61);
  Call<const TensorInfo*, std::int64_t*, std::size_t> GetDimensions = at(62);
  Call<const Value*, TensorInfo**> GetTensorTypeAndShape = at(65);
  Call<const Value*, int*> GetValueType = at(67);
  Call<Allocator**> GetAllocatorWithDefaultOptions = at(78);
  Call<const Value*, int, Allocator*, Value**> GetValue = at(80);
  Call<const Value*, std::size_t*> GetValueCount = at(81);
  Call<Values, std::size_t, int, Value**> CreateValue = at(82);
  Release<Env> ReleaseEnv = at(92);
  Release<Status> ReleaseStatus = at(93);
  Release<Session> ReleaseSession = at(95);
  Release<Value> ReleaseValue = at(96);
  Release<TensorInfo> ReleaseTensorTypeAndShapeInfo = at(99);
  Release<SessionOptions> ReleaseSessionOptions = at(100);
  Call<const Value*, std::size_t, std::size_t*> GetStringTensorElementLength = at(127);
  Call<const Value*, std::size_t, std::size_t, void*> GetStringTensorElement = at(128);
  Call<SessionOptions*, const char*, const char*> AddSessionConfigEntry = at(130);
  Call<const Value*, int*> HasValue = at(192);
};

}  // namespace onnx_fix::verify::ort
