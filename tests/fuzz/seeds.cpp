// usage: fuzz_seeds FOLDER
// Writes each fuzzer's first inputs under FOLDER, from the rule tests and the fixtures.

#include <fmt/format.h>
#include <onnx/onnx_pb.h>

#include "tests/io/random_model.h"
#include "tests/support/files.h"
#include "tests/support/sample_models.h"

namespace {

using namespace onnx_fix::testing;

void write_seed(std::string_view root, std::string_view fuzzer, const std::string& bytes) {
  write_file(fmt::format("{}/{}/{:016x}", root, fuzzer, std::hash<std::string>{}(bytes)), bytes);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: fuzz_seeds FOLDER");
  const std::string_view root = argv[1];
  for (const auto& [file, bytes] : sample_models()) {
    onnx::ModelProto model;
    if (!model.ParseFromString(bytes)) continue;
    write_seed(root, "pipeline", bytes);
    if (file.ends_with(".onnx")) write_seed(root, "wire_walk", bytes);
    for (const auto& node : model.graph().node()) {
      for (const auto& entry : node.metadata_props()) {
        write_seed(root, "recorded_call", entry.value());
      }
    }
  }
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    const std::string bytes = random_model(random).bytes;
    write_seed(root, "wire_walk", bytes);
    write_seed(root, "wire_walk", scrambled(bytes, random));
  }
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
