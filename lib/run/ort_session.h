#pragma once

#include <memory>
#include <string>
#include <vector>

#include "lib/data/array.h"

// ONNX Runtime's C API, loaded into this process. It may abort, so only a child calls these. They
// throw std::runtime_error with the runtime's message.

namespace onnx_fix::verify {

std::string ort_version(const std::string& library);

class OrtModel {
 public:
  OrtModel(const std::string& library, const std::string& path, bool optimizes);
  OrtModel(const OrtModel&) = delete;
  OrtModel& operator=(const OrtModel&) = delete;
  ~OrtModel();

  [[nodiscard]] std::vector<Datum> run(const std::vector<Datum>& inputs,
                                       const std::vector<std::string>& outputs) const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace onnx_fix::verify
