#pragma once

#include <map>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "lib/instrument/excerpt.h"
#include "lib/instrument/flow.h"
#include "lib/run/runner.h"

namespace onnx_fix::verify {

/// Runs a model in ONNX Runtime a stretch at a time, to show each inner value while holding few.
class ValueStream {
 public:
  ValueStream(ModelView source, Runner& onnxruntime, std::vector<Datum> inputs, Float16 float16);

  [[nodiscard]] const Flow& flow() const { return flow_; }
  /// The steps of the next stretch. Empty at the end.
  [[nodiscard]] std::span<const Node> upcoming() const {
    return std::span(flow_.steps()).subspan(start_, end_ - start_);
  }
  /// Runs them, and gives the tensors that they compute, in order. All later nodes read each of the
  /// `substitutes` in place of the value of that name. Throws Error if they do not run.
  std::vector<Datum> next(std::vector<Datum> substitutes = {});

 private:
  void estimate_bytes(const std::vector<Datum>& inputs);
  void plan_stretch();

  ModelView source_;
  Runner& runner_;
  Float16 float16_;
  Flow flow_;
  /// Of each step's outputs.
  std::vector<std::size_t> bytes_;
  std::size_t start_ = 0;
  std::size_t end_ = 0;
  /// What later steps read.
  std::map<std::string, Datum, std::less<>> live_;
};

/// Makes inputs fit a model that runs as Float16::widened.
void widen_float16(std::vector<Datum>& inputs);

}  // namespace onnx_fix::verify
