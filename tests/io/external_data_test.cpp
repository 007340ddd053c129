#include <catch2/generators/catch_generators.hpp>
#include <filesystem>

#include "lib/platform/path.h"
#include "tests/io/models.h"

namespace onnx_fix::testing {

namespace fs = std::filesystem;

TEST_CASE("beside the input the output shares the data, and elsewhere it gets a copy") {
  const TempDir dir;
  const std::string data = weights(200);
  dir.write("in/w.bin", data);
  dir.write("in/sub/deep/v.bin", weights(64));
  io::ModelFile file(dir.write(
      "in/m.onnx",
      external_model({{"w.bin"}, {"./w.bin", "100", 100, "100"}, {"sub/deep/v.bin", "0"}})));
  CHECK(streamed(file, 0) == data.substr(0, 64));
  CHECK(streamed(file, 1) == data.substr(100));
  CHECK(streamed(file, 2) == weights(64));

  const auto before = platform::file_status(dir / "in/w.bin").value_or(platform::FileStatus{});
  CHECK(file.save(dir / "in/fixed.onnx", true).empty());
  CHECK(list_files(dir / "in") == Names{"fixed.onnx", "m.onnx", "sub/deep/v.bin", "w.bin"});
  CHECK(platform::file_status(dir / "in/w.bin")->same_version(before));

  file.save(dir / "out/fixed.onnx", true, {.create_folders = true});
  CHECK(list_files(dir / "out") == Names{"fixed.onnx", "sub/deep/v.bin", "w.bin"});
  CHECK(std::distance(fs::directory_iterator(dir / "out"), {}) == 3);
  CHECK(read_file(dir / "out/w.bin") == data);
  CHECK(read_file(dir / "out/sub/deep/v.bin") == weights(64));
}

TEST_CASE("a data file at the destination is shared if it is the same, and never overwritten") {
  const TempDir dir;
  dir.write("in/w.bin", weights(64));
  const io::ModelFile file(dir.write("in/m.onnx", external_model({{"w.bin"}})));
  fs::create_directory(dir / "out");

  SECTION("two workers stage it at once") {
    auto first = file.stage(dir / "out/a.onnx", true);
    auto second = file.stage(dir / "out/b.onnx", true);
    first.commit();
    second.commit();
    file.save(dir / "out/c.onnx", false);
    for (const char* name : {"out/a.onnx", "out/b.onnx", "out/c.onnx"}) {
      io::ModelFile output(dir / name);
      CHECK(streamed(output) == weights(64));
    }
  }
  SECTION("another file has the name") {
    dir.write("out/w.bin", weights(63) + "!");
    CHECK_THROWS_WITH(file.save(dir / "out/m.onnx", true),
                      ContainsSubstring("w.bin") && ContainsSubstring("a different file"));
    CHECK(list_files(dir / "out") == Names{"w.bin"});
    CHECK(read_file(dir / "out/w.bin") == weights(63) + "!");
  }
  SECTION("another file takes the name before the commit") {
    auto staged = file.stage(dir / "out/m.onnx", true);
    dir.write("out/w.bin", "other");
    CHECK_THROWS_WITH(staged.commit(), ContainsSubstring("a different file"));
    CHECK(read_file(dir / "out/w.bin") == "other");
    CHECK_FALSE(file_exists(dir / "out/m.onnx"));
  }
  SECTION("a link to nothing has the name") {
    link_or_skip(dir / "elsewhere", dir / "out/w.bin");
    CHECK_THROWS_WITH(file.save(dir / "out/m.onnx", true), ContainsSubstring("a different file"));
    CHECK_FALSE(file_exists(dir / "elsewhere"));
  }
}

TEST_CASE("a staged output is complete, and leaves nothing unless it is committed") {
  const TempDir dir;
  dir.write("in/shared.bin", weights(64));
  dir.write("out/shared.bin", weights(64));
  dir.write("in/sub/new.bin", weights(70));
  const io::ModelFile file(
      dir.write("in/m.onnx", external_model({{"shared.bin"}, {"sub/new.bin", "6"}})));
  {
    const auto staged = file.stage(dir / "out/m.onnx", true);
    io::ModelFile output(staged.path());
    CHECK(streamed(output, 0) == weights(64));
    CHECK(streamed(output, 1) == weights(70).substr(6));
    CHECK_FALSE(file_exists(dir / "out/m.onnx"));
  }
  CHECK(std::distance(fs::directory_iterator(dir / "out"), {}) == 1);
}

TEST_CASE("the destination cannot be a data file, under any name") {
  const TempDir dir;
  dir.write("in/w.bin", weights(64));
  fs::create_hard_link(dir / "in/w.bin", dir / "hard");
  const io::ModelFile file(dir.write("in/m.onnx", external_model({{"w.bin"}})));
  const std::string destination = GENERATE("in/w.bin", "in/../in/./w.bin", "hard", "w.bin", "link");
  if (destination == "link") link_or_skip("in/w.bin", dir / "link");
  CHECK_THROWS_WITH(file.save(dir / destination, true), ContainsSubstring("the model's data file"));
  CHECK(read_file(dir / "in/w.bin") == weights(64));
}

TEST_CASE("external data that is not allowed, or not all there, is refused") {
  const TempDir dir;
  dir.write("secret.bin", weights(64));
  dir.write("in/w.bin", weights(64));
  dir.write("in/sub/pointer.bin", "version https://git-lfs.github.com/spec/v1\n");
  dir.write("in-too/w.bin", weights(64));
  const auto refuses = [&](const ExternalWeight& tensor, const char* words) {
    const std::string path = dir.write("in/m.onnx", external_model({tensor}));
    CHECK_THROWS_WITH(io::ModelFile(path), ContainsSubstring(words));
  };
  refuses({"gone.bin"}, "\"gone.bin\" is missing");
  refuses({"\xff.bin"}, "is missing");
  refuses({"w.bin/"}, "is missing");
  refuses({"w.bin", "1"}, "\"w.bin\" is too short");
  refuses({"w.bin", "9223372036854775807"}, "too short");
  refuses({"w.bin", "-1"}, "not a number of bytes");
  refuses({"w.bin", "1x"}, "not a number of bytes");
  refuses({"w.bin", "99999999999999999999"}, "not a number of bytes");
  refuses({"w.bin", "0", 64, "32"}, "has the length 32");
  refuses({"sub/pointer.bin"}, "Git LFS");
  refuses({"sub"}, "a folder");
  refuses({""}, "names no file");
  refuses({std::string("w.bin\0x", 7)}, "names no file");
  refuses({"#0"}, "starts with '#'");
  refuses({dir / "in/w.bin"}, "absolute path");
  refuses({"../secret.bin"}, "outside the model's folder");
  refuses({"sub/../../secret.bin"}, "outside the model's folder");

  link_or_skip("../secret.bin", dir / "in/link.bin");
  link_or_skip("../in-too", dir / "in/linked");
  refuses({"link.bin"}, "--follow-data-links");
  refuses({"linked/w.bin"}, "--follow-data-links");

  io::ModelFile followed(dir / "in/m.onnx", {.follow_data_links = true});
  CHECK(streamed(followed) == weights(64));
}

TEST_CASE("a model in a Hugging Face cache reads its blobs and never writes to them") {
  const TempDir dir;
  const std::string bytes = external_model({{"model.onnx_data"}});
  dir.write("blobs/aa", bytes);
  dir.write("blobs/bb", weights(64));
  const std::string model = dir / "snapshots/1/model.onnx";
  fs::create_directories(dir / "snapshots/1");
  link_or_skip("../../blobs/aa", model);
  link_or_skip("../../blobs/bb", model + "_data");
  io::ModelFile file(model);
  edit_model(file);

  CHECK(file.save(dir / "fixed.onnx", true).empty());
  CHECK_FALSE(platform::is_link(dir / "model.onnx_data"));
  CHECK(read_file(dir / "model.onnx_data") == weights(64));

  const Names notes = file.save(model, true);
  REQUIRE(notes.size() == 2);
  CHECK_THAT(notes[0], ContainsSubstring("a link that leads outside"));
  CHECK_THAT(notes[1], ContainsSubstring("was a link"));
  CHECK(read_file(model) == read_file(dir / "fixed.onnx"));
  CHECK(read_file(dir / "blobs/aa") == bytes);
}

TEST_CASE("a data file that changes after loading is noticed") {
  const TempDir dir;
  dir.write("in/w.bin", weights(64));
  const io::ModelFile file(dir.write("in/m.onnx", external_model({{"w.bin"}})));
  dir.write("in/w.bin", weights(32));
  CHECK_THROWS_WITH(file.save(dir / "m.onnx", true), ContainsSubstring("while it was being read"));
  CHECK(list_files(dir.path()) == Names{"in/m.onnx", "in/w.bin"});
}

TEST_CASE(
    "a backslash in a location separates folders on Windows, and is named as the fault elsewhere") {
  const TempDir dir;
  dir.write("weights/w.bin", weights(64));
  const std::string path = dir.write("m.onnx", external_model({{"weights\\w.bin"}}));
#ifdef _WIN32
  io::ModelFile(path).save(dir / "out/m.onnx", true, {.create_folders = true});
  CHECK(list_files(dir / "out") == Names{"m.onnx", "weights/w.bin"});
#else
  CHECK_THROWS_WITH(io::ModelFile(path), ContainsSubstring("has a backslash"));
#endif
}

}  // namespace onnx_fix::testing
