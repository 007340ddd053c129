#include <catch2/generators/catch_generators.hpp>
#include <filesystem>

#include "lib/platform/file.h"
#include "tests/io/models.h"

namespace onnx_fix::testing {

TEST_CASE("inline weights that shrink or change before they are copied are noticed") {
  const TempDir dir;
  const std::string input = inline_model(weights(9000));
  const std::string source = dir.write("in/m.onnx", input);
  const io::ModelFile file(source);
  const bool changed = GENERATE(true, false);
  write_file(source, input.substr(0, 5000));
  CHECK_THROWS_WITH(file.save(dir / "new.onnx", changed), ContainsSubstring("shrank"));
  write_file(source, input + input);
  CHECK_THROWS_WITH(file.save(dir / "new.onnx", changed), ContainsSubstring("changed"));
  CHECK(list_files(dir.path()) == Names{"in/m.onnx"});
}

TEST_CASE("an input that was replaced during the repair is left as it is") {
  const TempDir dir;
  const std::string input = inline_model(weights(9000));
  const std::string source = dir.write("in/m.onnx", input);
  const io::ModelFile file(source);
  auto staged = file.stage(source, true);
  std::filesystem::rename(source, dir / "older");
  write_file(source, "a newer export");
  CHECK_THROWS_WITH(staged.commit(), ContainsSubstring("changed while it was being repaired"));
  CHECK_THROWS_WITH(file.save(source, true), ContainsSubstring("changed while"));
  CHECK((read_file(source) == "a newer export"));
}

TEST_CASE("an input is replaced while the model that was read from it is still there") {
  const TempDir dir;
  io::ModelFile file(dir.write("m.onnx", inline_model(weights(9000))));
  edit_model(file);

  file.save(dir / "m.onnx", true);

  io::ModelFile replaced(dir / "m.onnx");
  CHECK(replaced.proto().doc_string() == "edited");
  CHECK((streamed(replaced) == weights(9000)));
  CHECK(list_files(dir.path()) == Names{"m.onnx"});
}

TEST_CASE("an output that is not finished leaves no file") {
  const TempDir dir;

  platform::OutputFile(dir / "half", "half", 0600).write(weights(3'000'000));

  CHECK(list_files(dir.path()).empty());
}

#ifdef _WIN32
TEST_CASE("a destination that another program has open stays, and the message says so") {
  const TempDir dir;
  const io::ModelFile file(dir.write("m.onnx", inline_model(weights(64))));
  const platform::InputFile viewer(dir.write("out.onnx", "older"), "the file");

  CHECK_THROWS_WITH(file.save(dir / "out.onnx", true), ContainsSubstring("has it open"));

  CHECK(read_file(dir / "out.onnx") == "older");
  CHECK(list_files(dir.path()) == Names{"m.onnx", "out.onnx"});
}

TEST_CASE("a location cannot name a drive or a server, or climb with backslashes") {
  const TempDir dir;
  const std::string location = GENERATE("C:w.bin", "C:/../w.bin", R"(\w.bin)", R"(a\..\..\w.bin)");
  CHECK_THROWS_WITH(io::ModelFile(dir.write("m.onnx", external_model({{location}}))),
                    ContainsSubstring("so it was not read"));
}
#endif

}  // namespace onnx_fix::testing
