#include <onnx/onnx_pb.h>

#include <filesystem>
#include <fstream>

#include "tests/io/models.h"
#include "tests/support/model_text.h"
#include "tests/support/runtime.h"

namespace onnx_fix::testing {
namespace {

onnx::ModelProto parsed(const std::string& bytes) {
  onnx::ModelProto model;
  REQUIRE(model.ParseFromString(bytes));
  return model;
}

}  // namespace

TEST_CASE("large weights stay in the file, and are written back as protobuf would write them") {
  const TempDir dir;
  const std::string raw = weights(1'200'003);
  io::ModelFile file(dir.write("a b/модель.ONNX", inline_model(raw)));
  CHECK(file.proto().ByteSizeLong() < 200);
  CHECK((streamed(file) == raw));

  edit_model(file);
  CHECK(file.save(dir / "out é.onnx", true).empty());
  onnx::ModelProto expected = parsed(inline_model(raw));
  expected.set_doc_string("edited");
  CHECK((read_file(dir / "out é.onnx") == expected.SerializeAsString()));
}

TEST_CASE("an unchanged model keeps bytes that protobuf would write differently") {
  const TempDir dir;
  const std::string bytes = wire_field(999, "unknown, and first") + inline_model(weights(5000));
  io::ModelFile(dir.write("in.onnx", bytes)).save(dir / "out.onnx", false);
  CHECK(read_file(dir / "out.onnx") == bytes);
}

TEST_CASE("weights come out whole however far an edit shifts them") {
  const TempDir dir;
  const std::string input = inline_model(weights(2'500'000));
  const std::string path = dir.write("in.onnx", input);
  // The copy's buffer starts elsewhere for a shift of under 64 bytes.
  for (const std::size_t added : {0, 1, 29, 61, 62, 4093, 4100}) {
    CAPTURE(added);
    io::ModelFile file(path);
    onnx::ModelProto expected = parsed(input);
    for (onnx::ModelProto* model : {&expected, &file.proto()}) {
      model->set_doc_string(std::string(added, '.'));
    }
    file.save(dir / "out.onnx", true);
    CHECK((read_file(dir / "out.onnx") == expected.SerializeAsString()));
  }
}

TEST_CASE("a placeholder can be copied, moved and deleted") {
  const TempDir dir;
  onnx::ModelProto expected = parsed(inline_model(weights(5000)));
  *expected.mutable_graph()->add_initializer() =
      parsed(inline_model(weights(6000))).graph().initializer(0);
  io::ModelFile file(dir.write("in.onnx", expected.SerializeAsString()));
  for (onnx::ModelProto* model : {&expected, &file.proto()}) {
    auto& graph = *model->mutable_graph();
    *model->add_functions()->add_node()->add_attribute()->mutable_t() = graph.initializer(1);
    graph.mutable_initializer(1)->set_name("renamed");
    graph.mutable_initializer()->DeleteSubrange(0, 1);
  }
  file.save(dir / "out.onnx", true);
  CHECK(read_file(dir / "out.onnx") == expected.SerializeAsString());
}

TEST_CASE("typed fields stream as whole elements across many reads, and can stop early") {
  const TempDir dir;
  onnx::ModelProto model = parsed(inline_model(""));
  auto& tensor = *model.mutable_graph()->mutable_initializer(0);
  tensor.clear_raw_data();
  tensor.set_data_type(onnx::TensorProto::INT64);
  tensor.set_dims(0, 50'000);
  for (std::int64_t i = 0; i < 50'000; ++i) tensor.add_int64_data(i % 3 == 0 ? -i : i * i);
  io::ModelFile file(dir.write("in.onnx", model.SerializeAsString()));
  const std::string_view raw(reinterpret_cast<const char*>(tensor.int64_data().data()), 400'000);
  CHECK((streamed(file) == raw));

  int chunks = 0;
  CHECK(file.stream(file.proto().graph().initializer(0), [&](std::string_view chunk) {
    CHECK(chunk.size() % 8 == 0);
    return ++chunks < 2;
  }));
  CHECK(chunks == 2);
}

TEST_CASE("a large tensor with too few bytes is loaded, for the validator to see") {
  const TempDir dir;
  onnx::ModelProto model = parsed(inline_model(weights(5000)));
  model.mutable_graph()->mutable_initializer(0)->set_dims(0, 5001);
  io::ModelFile file(dir.write("in.onnx", model.SerializeAsString()));
  CHECK(file.proto().graph().initializer(0).raw_data().size() == 5000);
}

TEST_CASE("an output past the size limit moves its weights to external data, and runs") {
  const TempDir dir;
  const std::string path = dir.write("in.onnx", model_bytes(R"(
      <ir_version: 10, opset_import: ["" : 18]>
      g (float[8] x) => (float[8] y) <int16[8] a = {1, -2, 3, -4, 5, -6, 7, -8}> {
        b = Constant <value = float[8] {10, 20, 30, 40, 50, 60, 70, 80}> ()
        c = Cast <to = 1> (a)
        y = Sum(x, b, c)
      })"));
  const io::ModelFile file(path, {.large_tensor_bytes = 16});
  CHECK(file.save(dir / "fits.onnx", true, {.max_file_bytes = read_file(path).size()}).empty());
  CHECK_THROWS_WITH(file.save(dir / "out.onnx", true, {.max_file_bytes = 50}),
                    ContainsSubstring("even with its weights in external data"));

  onnx::ModelProto padded = parsed(read_file(path));
  *padded.mutable_graph()->add_initializer() =
      parsed(inline_model(weights(9000))).graph().initializer(0);
  const Names notes =
      io::ModelFile(dir.write("in.onnx", padded.SerializeAsString()), {.large_tensor_bytes = 16})
          .save(dir / "out.onnx", true, {.max_file_bytes = 1000});
  REQUIRE(notes.size() == 1);
  CHECK_THAT(notes[0], ContainsSubstring("2 GiB") && ContainsSubstring("out.onnx.data"));
  CHECK(list_files(dir.path()) == Names{"fits.onnx", "in.onnx", "out.onnx", "out.onnx.data"});
  io::ModelFile spilled(dir / "out.onnx");
  CHECK(streamed(spilled, 1) == weights(9000));
  const Array sums = parse_array("float[8] {11, 18, 33, 36, 55, 54, 77, 72}");
  CHECK(run_failure(dir / "out.onnx", {{"x", parse_array("float[8] {0}")}}, {{"y", sums}}).empty());
}

TEST_CASE("a model of more than 2 GiB, which protobuf cannot read, comes out readable") {
  // The weights are a hole in the file, so this takes no disk and no time.
  const TempDir dir;
  constexpr std::uint64_t size = (std::uint64_t{1} << 31U) + 5;
  onnx::TensorProto tensor = parsed(inline_model("")).graph().initializer(0);
  tensor.clear_raw_data();
  tensor.set_dims(0, size);
  std::string head = tensor.SerializeAsString() + field_head(9, size);
  head = field_head(5, head.size() + size) + head;
  head = external_model({}) + field_head(7, head.size() + size) + head;
  const std::string path = dir.write("in.onnx", head + "first");
  std::filesystem::resize_file(path, head.size() + size - 4);
  std::ofstream(path, std::ios::app) << "last";

  CHECK(io::ModelFile(path).save(dir / "out.onnx", false).size() == 1);
  CHECK(parsed(read_file(dir / "out.onnx")).graph().initializer(0).dims(0) == size);
  CHECK(std::filesystem::file_size(dir / "out.onnx.data") == size);
  std::ifstream data(dir / "out.onnx.data");
  std::string ends(9, '\0');
  data.read(ends.data(), 5).seekg(-4, std::ios::end).read(&ends[5], 4);
  CHECK(ends == "firstlast");
}

}  // namespace onnx_fix::testing
