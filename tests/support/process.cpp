#include "tests/support/process.h"

namespace onnx_fix::testing {

ProcessResult run_program(const std::vector<std::string>& command, const ProcessOptions& options) {
  return Process(command, options).wait();
}

ProcessResult run_onnx_fix(std::vector<std::string> arguments, const ProcessOptions& options) {
  arguments.insert(arguments.begin(), onnx_fix_path());
  return run_program(arguments, options);
}

}  // namespace onnx_fix::testing
