#ifndef _WIN32
#include <sys/stat.h>
#endif

#include "lib/platform/error.h"
#include "tests/io/models.h"

namespace onnx_fix::testing {

TEST_CASE("a file that is no model is named for what it is") {
  using namespace std::string_literals;
  const TempDir dir;
  const auto explains = [&](const std::string& bytes, const char* words) {
    CHECK_THROWS_WITH(io::ModelFile(dir.write("m.onnx", bytes)), ContainsSubstring(words));
  };
  explains("", "empty");
  explains("version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "git lfs pull");
  explains("\xef\xbb\xbf\n  <!DOCTYPE HTML>\n<html></html>", "HTML");
  explains("Entry not found", "text");
  explains("ir_version: 8\ngraph {}", "written as text");
  explains("PK\3\4" + weights(99), "PyTorch checkpoint");
  explains("\x80\x02\x8a\x0a" + weights(99), "PyTorch checkpoint");
  explains("\x80\x04" + weights(99), "pickle");
  explains("\x08\0\0\0\0\0\0\0{\"w\":{}}"s, "safetensors");
  explains("GGUF" + weights(99), "GGUF");
  explains("\x14\0\0\0ORTM"s + weights(99), "ONNX Runtime's own format");
  explains("\x1f\x8b" + weights(99), "Unpack");
  explains(std::string(999, '\0'), "zeros");
  explains("\xff" + weights(99), "not an ONNX model");
  explains("\x08\x0a", "no graph");
  explains(inline_model("") + "\x0f", "damaged");
  explains(inline_model("") + wire_field(8, "\x0f"), "damaged");
}

TEST_CASE("a model cut off anywhere in its graph is called truncated") {
  const TempDir dir;
  const std::string bytes = inline_model(weights(5000));
  for (std::size_t size = 1; size < 5000; size += size < 200 ? 1 : 499) {
    CAPTURE(size);
    CHECK_THROWS_WITH(io::ModelFile(dir.write("m.onnx", bytes.substr(0, size))),
                      ContainsSubstring("truncated"));
  }
}

TEST_CASE("only regular files are read or replaced") {
  const TempDir dir;
#ifdef _WIN32
  const std::string pipe = "NUL";
#else
  const std::string pipe = dir / "pipe";
  REQUIRE(mkfifo(pipe.c_str(), 0600) == 0);
#endif
  CHECK_THROWS_WITH(io::ModelFile(dir / "gone.onnx"), ContainsSubstring("No such file"));
  CHECK_THROWS_WITH(io::ModelFile(dir.path()), ContainsSubstring("a folder"));
  CHECK_THROWS_WITH(io::ModelFile(pipe), ContainsSubstring("a pipe"));

  const io::ModelFile file(dir.write("m.onnx", inline_model("")));
  CHECK_THROWS_WITH(file.save(pipe, true), ContainsSubstring("a pipe"));
  CHECK_THROWS_WITH(file.save(dir.path(), true), ContainsSubstring("a folder"));
  CHECK_THROWS_WITH(file.save(dir / "gone/m.onnx", true), ContainsSubstring("does not exist"));
}

}  // namespace onnx_fix::testing
