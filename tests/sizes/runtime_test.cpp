// Every inferred size is held to the one that ONNX Runtime computes.

#include <fmt/format.h>

#include <array>
#include <catch2/catch_test_macros.hpp>
#include <cctype>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <random>

#include "lib/sizes/samples.h"
#include "tests/sizes/inferred.h"
#include "tests/support/files.h"
#include "tests/support/runtime.h"

namespace onnx_fix::testing {
namespace {

struct Tally {
  int resolved = 0;
  int from_data = 0;
  int unresolved = 0;
};

/// Runs the model with every tensor as an output, and compares the shapes.
void hold_to_runtime(const Inferred& model, const Arrays& feeds, Tally& tally) {
  onnx::ModelProto exposed = model.proto;
  exposed.mutable_graph()->clear_output();
  exposed.mutable_graph()->clear_value_info();
  for (const Node node : model.model.main_graph().nodes()) {
    for (const Value value : node.outputs()) {
      if (array_can_hold(value.dtype()) && !node.is("Constant"))
        exposed.mutable_graph()->add_output()->set_name(value.name());
    }
  }
  const TempDir folder;
  write_file(folder / "model.onnx", exposed.SerializeAsString());
  sizes::Assignment values;
  for (const sizes::InputSize& size : model.sizes().input_sizes())
    values[size.symbol] = feeds.at(std::string(size.input.name())).shape[size.axis];

  for (const auto& [name, array] : run_model(folder / "model.onnx", feeds)) {
    const auto& dims = model.sizes().dims(model.value(name));
    CAPTURE(name, model.shape(name), array.shape);
    bool is_known = dims.has_value();
    bool is_from_data = false;
    if (dims) REQUIRE(dims->size() == array.shape.size());
    for (std::size_t axis = 0; dims && axis < dims->size(); ++axis) {
      if (const auto size = (*dims)[axis].evaluate(values)) CHECK(*size == array.shape[axis]);
      for (const sizes::Atom* symbol : (*dims)[axis].symbols()) {
        is_known &= symbol->kind == sizes::Atom::Kind::input;
        is_from_data |=
            symbol->kind == sizes::Atom::Kind::data || symbol->kind == sizes::Atom::Kind::selected;
      }
    }
    ++(is_known ? tally.resolved : is_from_data ? tally.from_data : tally.unresolved);
  }
}

// Each step makes the rank-4 tensor Y from X. @ is the step's prefix, and A, B and K are numbers.
constexpr std::array<std::string_view, 16> steps{
    "Y = MaxPool <kernel_shape = [K, 2], strides = [2, K], pads = [0, 1, 0, 0], ceil_mode = 1> (X)",
    "Y = AveragePool <kernel_shape = [K, 3], strides = [K, 2], auto_pad = \"SAME_UPPER\"> (X)",
    "Y = MaxPool <kernel_shape = [2, K], dilations = [K, 1], strides = [1, 2]> (X)",
    "@s = Constant <value_ints = [A]> () @e = Constant <value_ints = [B]> () @k = Constant "
    "<value_ints = [K]> ()"
    " Y = Slice(X, @s, @e, two, @k)",
    "@s = Constant <value_ints = [A]> () @k = Constant <value_ints = [-K]> () Y = Slice(X, @s, "
    "least, three, @k)",
    "@n = Shape <start = 3> (X) @k = Constant <value_ints = [K]> () @h = Div(@n, @k) @e = Sub(one, "
    "@h)"
    " @s = Neg(@n) @m = Max(@e, one) Y = Slice(X, @s, @m, two)",
    "@n = Shape <start = -1> (X) @k = Constant <value_ints = [K]> () @m = Neg(@n) @r = Mod(@m, @k)"
    " @p = Concat <axis = 0> (one, @r) Y = Pad(X, @p, , three)",
    "Y = Concat <axis = 2> (X, X)",
    "Y = Transpose <perm = [0, 1, 3, 2]> (X)",
    "@s = Constant <value_floats = [1.0, 1.0, 1.5, K.0]> () Y = Resize(X, , @s)",
    "@s = Constant <value_ints = [0, 1, -1, K]> () @r = Constant <value_ints = [1, 1, 1, K]> ()"
    " @t = Tile(X, @r) Y = Reshape(@t, @s)",
    "@t = Transpose <perm = [0, 1, 3, 2]> (X) Y = MatMul(X, @t)",
    "Y = Einsum <equation = \"...ij,...ik->...jk\"> (X, X)",
    "@c = Concat <axis = 3> (X, X, X) Y, @rest = Split <axis = 3, num_outputs = 2> (@c)",
    "@n = Shape <start = 2, end = 3> (X) @f = Cast <to = 1> (@n) @k = Constant <value_float = K.0> "
    "()"
    " @q = Div(@f, @k) @u = Ceil(@q) @c = Cast <to = 7> (@u) Y, @i = TopK <axis = 2> (X, @c)",
    "@n = Shape <start = 3> (X) @l = Squeeze(@n) @z = Constant <value_int = 0> () @k = Constant "
    "<value_int = K> ()"
    " @r = Range(@z, @l, @k) @i = Abs(@r) Y = Gather <axis = 3> (X, @i)"};

std::string random_model(std::mt19937& random, int length) {
  std::string body;
  for (int step = 0; step < length; ++step) {
    const std::string_view text = steps.at(random() % steps.size());
    const std::map<char, std::string> words{
        {'X', fmt::format("v{}", step)},
        {'Y', fmt::format("v{}", step + 1)},
        {'@', fmt::format("s{}_", step)},
        {'K', std::to_string(1 + random() % 3)},
        {'A', std::to_string(static_cast<int>(random() % 9) - 6)},
        {'B', random() % 2 == 0 ? "9223372036854775807"
                                : std::to_string(static_cast<int>(random() % 14) - 3)}};
    const auto is_letter = [&](std::size_t i) {
      return i < text.size() && std::isalpha(text[i]) != 0;
    };
    for (std::size_t i = 0; i < text.size(); ++i) {
      const bool is_word =
          text[i] == '@' || (words.contains(text[i]) && !is_letter(i - 1) && !is_letter(i + 1));
      body += is_word ? words.at(text[i]) : std::string(1, text[i]);
    }
    body += '\n';
  }
  return fmt::format(
      "g (float[n, 2, h, w] v0) => (float[] v{}) <int64[1] one = {{1}}, int64[1] two = {{2}}, "
      "int64[1] three = {{3}}, int64[1] least = {{-9223372036854775807}}> {{\n{}}}",
      length, body);
}

TEST_CASE("inferred sizes are those of ONNX Runtime, in random graphs") {
  std::mt19937 random(7);
  Tally tally;
  for (int round = 0; round < 120; ++round) {
    const std::string text = random_model(random, 5);
    CAPTURE(text);
    const Inferred model(text);
    for (const auto& values : propose_assignments(model.sizes(), 3, sizes::Meeting::graph)) {
      const auto is_filled = [&](Node node) {
        const auto& dims = model.sizes().dims(node.output());
        return dims && product(*dims).evaluate(values).value_or(1) > 0;
      };
      // Many operators refuse an empty tensor.
      if (!std::ranges::all_of(model.model.main_graph().nodes(), is_filled)) continue;
      const auto size = [&](std::string_view name) { return *model.symbol(name).evaluate(values); };
      const auto input = fmt::format("float[{}, 2, {}, {}] iota", size("n"), size("h"), size("w"));
      CAPTURE(input);
      REQUIRE_NOTHROW(hold_to_runtime(model, {{"v0", parse_array(input)}}, tally));
    }
  }
  CHECK(tally.resolved > 3000);
  CHECK(tally.unresolved + tally.from_data < tally.resolved / 30);
}

// For a folder of cases in the layout of ONNX's backend tests. See docs/sizes.md.
TEST_CASE("inferred sizes are those of ONNX Runtime, in stored cases", "[.cases]") {
  const char* folder = std::getenv("ONNX_FIX_CASES");
  REQUIRE(folder != nullptr);
  Tally tally;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    CAPTURE(entry.path());
    onnx::ModelProto proto;
    REQUIRE(proto.ParseFromString(read_file((entry.path() / "model.onnx").string())));
    proto.mutable_graph()->clear_value_info();
    const Inferred model(std::move(proto));
    Arrays feeds;
    for (const auto& file : std::filesystem::directory_iterator(entry.path() / "test_data_set_1")) {
      onnx::TensorProto tensor;
      if (!file.path().filename().string().starts_with("input")) continue;
      REQUIRE(tensor.ParseFromString(read_file(file.path().string())));
      feeds[tensor.name()] = {static_cast<DType>(tensor.data_type()),
                              {tensor.dims().begin(), tensor.dims().end()},
                              tensor.raw_data()};
    }
    const int before = tally.unresolved;
    CHECK_NOTHROW(hold_to_runtime(model, feeds, tally));
    if (tally.unresolved > before)
      fmt::print("{}: {} unresolved\n", entry.path().string(), tally.unresolved - before);
  }
  fmt::print("{} resolved, {} unresolved, {} depend on data\n", tally.resolved, tally.unresolved,
             tally.from_data);
}

}  // namespace
}  // namespace onnx_fix::testing
