#include "lib/provenance/recorded_call.h"

#include <catch2/catch_test_macros.hpp>
#include <limits>
#include <random>
#include <string>

#include "lib/platform/error.h"

namespace onnx_fix::torch {
namespace {

std::string printed_call(const std::string& args, const std::string& kwargs = "") {
  return "%y : [num_users=1] = call_function[target=torch.ops.aten.op.default](args = (" + args +
         "), kwargs = {" + kwargs + "})";
}

Call parsed_call(const std::string& args, const std::string& kwargs = "") {
  return parse_call(printed_call(args, kwargs)).value();
}

TEST_CASE("a call has a name, a target and typed arguments") {
  const Call call =
      parsed_call("%x_0, -1, [2, 3], None, mean, -inf, 1e-05", "keep: False, dtype: torch.float16");
  CHECK(call.name == "y");
  CHECK(call.target == "aten.op.default");
  CHECK(call.arg(0).kind == Argument::Kind::value);
  CHECK(call.arg(0).text == "x_0");
  CHECK(call.arg(1).integer() == -1);
  CHECK(call.arg(1).ints() == Ints{-1});
  CHECK(call.arg(2).ints() == Ints{2, 3});
  CHECK(call.arg(3).kind == Argument::Kind::none);
  CHECK(call.arg(4).text == "mean");
  CHECK(call.arg(5).number() == -std::numeric_limits<double>::infinity());
  CHECK(call.arg(6).number() == 1e-5);
  CHECK(call.arg(7, "keep").boolean() == false);
  CHECK(call.keyword("dtype").dtype() == DType::float16);
  CHECK(call.arg(8, "other").kind == Argument::Kind::absent);
}

TEST_CASE("an argument is not read as a type that it does not have") {
  const Call call = parsed_call("1.5, 99999999999999999999, [%n, 8], float32, %True");
  CHECK_FALSE(call.arg(0).integer());
  CHECK_FALSE(call.arg(1).integer());
  CHECK_FALSE(call.arg(2).ints());
  CHECK_FALSE(call.arg(3).dtype());
  CHECK_FALSE(call.arg(4).boolean());
}

TEST_CASE("unquoted strings, slices and tuples keep their extent") {
  const Call call =
      parsed_call("ij,jk->ik, (slice(None, 3, None), (%a,), ()), []", "device: cuda:0");
  REQUIRE(call.args.size() == 3);
  CHECK(call.arg(0).text == "ij,jk->ik");
  REQUIRE(call.arg(1).items.size() == 3);
  CHECK(call.arg(1).items[0].text == "slice(None, 3, None)");
  CHECK(call.arg(1).items[1].items.size() == 1);
  CHECK(call.arg(2).ints() == Ints{});
  CHECK(call.keyword("device").text == "cuda:0");
  CHECK(parsed_call("%x,").args.size() == 1);
  CHECK(parsed_call("").args.empty());
}

TEST_CASE("a target matches its overloads and no longer name") {
  const Call call = parsed_call("");
  CHECK(call.is("aten.op"));
  CHECK(call.is("aten.op.default"));
  CHECK_FALSE(call.is("aten.o"));
  CHECK_FALSE(parse_call_head("%x : [num_users=1] = placeholder[target=x]"));
}

TEST_CASE("a call that is cut short is no call") {
  const std::string whole = printed_call("%x, [1, (2,)], a", "k: [None]");
  for (std::size_t length = 0; length < whole.size(); ++length) {
    CAPTURE(length);
    CHECK_FALSE(parse_call(whole.substr(0, length)));
  }
}

TEST_CASE("calls past the limits are refused") {
  const auto nested = [](std::size_t depth) {
    return printed_call(std::string(depth, '[') + std::string(depth, ']'));
  };
  CHECK(parse_call(nested(max_call_nesting - 1)));
  CHECK_THROWS_AS(parse_call(nested(max_call_nesting)), Error);
  CHECK_THROWS_AS(parse_call(printed_call(std::string(max_call_bytes, 'a'))), Error);
}

TEST_CASE("any run of separators is read or rejected") {
  constexpr std::string_view alphabet = "()[]{},: %a";
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string noise(random() % 16, ' ');
    for (char& c : noise) c = alphabet[random() % alphabet.size()];
    CAPTURE(noise);
    CHECK(parse_call(printed_call(noise, noise)).value_or(Call{}).args.size() <= noise.size() + 1);
  }
}

}  // namespace
}  // namespace onnx_fix::torch
