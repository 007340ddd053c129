// usage: fuzz_seeds FOLDER
// Writes each fuzzer's first inputs under FOLDER, from the rule tests and the fixtures.

#include <fmt/format.h>
#include <onnx/onnx_pb.h>

#include "tests/io/random_model.h"
#include "tests/support/files.h"
#include "tests/support/model_text.h"

namespace {

using namespace onnx_fix::testing;

void write_seed(std::string_view root, std::string_view fuzzer, const std::string& bytes) {
  write_file(fmt::format("{}/{}/{:016x}", root, fuzzer, std::hash<std::string>{}(bytes)), bytes);
}

/// The model of a fixture or of a rule test; empty for any other file.
std::string model_in(const std::string& path) {
  if (path.ends_with(".onnx")) return read_file(path);
  if (!path.ends_with(".case")) return {};
  constexpr std::string_view heading = "--- model\n";
  const std::string text = read_file(path);
  const std::size_t found = text.find(heading);
  if (found == std::string::npos) return {};
  const std::size_t begin = found + heading.size();
  return model_bytes(text.substr(begin, text.find("\n--- ", begin) - begin));
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: fuzz_seeds FOLDER");
  const std::string_view root = argv[1];
  for (const std::string& file : list_files(source_path("tests"))) {
    const std::string bytes = model_in(source_path("tests/" + file));
    onnx::ModelProto model;
    if (bytes.empty() || !model.ParseFromString(bytes)) continue;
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
