#include <fmt/format.h>
#include <fmt/ranges.h>

#include <catch2/generators/catch_generators.hpp>
#include <cmath>
#include <nlohmann/json.hpp>

#include "tests/cli/workspace.h"

namespace onnx_fix::testing {
namespace {

std::string chain_with(std::string_view gate) {
  return fmt::format(R"(g (float[N, 8] x) => (float[N, 8] y) <float two = {{2}}> {{
    a = Tanh(x)
    b = Mul(a, two)
    @source net.py:7 gate = self.gate(b)
    gate = {}
    d = Add(gate, x)
    e = Sigmoid(d)
    y = Neg(e)
  }})",
                     gate);
}

/// The same as chain_with("Softsign(b)") if `body` is, but with other names and no source lines.
std::string renamed_chain_with(std::string_view body) {
  return fmt::format(R"(g (float[N, 8] x) => (float[N, 8] y)
    <float one = {{1}}, float k = {{2}}, int64[1] flat = {{-1}}> {{
    t0 = Tanh(x)
    t1 = Add(t0, t0)
    {}
    t3 = Add(x, t2)
    t4 = Sigmoid(t3)
    y = Neg(t4)
  }})",
                     body);
}

/// Three products, each rounded to int8 with its scale if that is not 0.
std::string quantised_layers(const std::vector<double>& scales) {
  std::vector<double> weights;
  for (int i = 0; i < 64; ++i) weights.push_back(std::sin(i * i) / 2);
  std::string constants =
      fmt::format("float[8, 8] w = {{{:.4f}}}, int8 zero = {{0}}", fmt::join(weights, ", "));
  std::string body = "h0 = Identity(x)\n";
  for (std::size_t i = 0; i < scales.size(); ++i) {
    body += fmt::format("[product{0}] p{0} = MatMul(h{0}, w)\n", i);
    if (scales[i] > 0) {
      constants += fmt::format(", float s{} = {{{}}}", i, scales[i]);
      body += fmt::format(
          "q{0} = QuantizeLinear(p{0}, s{0}, zero) d{0} = DequantizeLinear(q{0}, s{0}, zero)\n", i);
    }
    body += fmt::format("[act{0}] h{1} = Tanh({2}{0})\n", i, i + 1, scales[i] > 0 ? "d" : "p");
  }
  return fmt::format("g (float[16, 8] x) => (float[16, 8] y) <{}> {{ {} y = Neg(h{}) }}", constants,
                     body, scales.size());
}

class Pair : public Workspace {
 public:
  Pair(std::string_view first, std::string_view second) {
    add_graph("a.onnx", first);
    add_graph("b.onnx", second);
  }

  [[nodiscard]] ProcessResult compare(std::vector<std::string> flags = {}) const {
    flags.insert(flags.begin(), {"compare", "a.onnx", "b.onnx"});
    return run(flags);
  }

  [[nodiscard]] nlohmann::json report() const {
    return nlohmann::json::parse(compare({"--output-format", "json"}).out).at("files").at(0);
  }
};

}  // namespace

TEST_CASE("two files that compute the same agree, whatever their nodes") {
  const Pair pair(chain_with("Softsign(b)"),
                  renamed_chain_with("m = Abs(t1) n = Add(m, one) t2 = Div(t1, n)"));

  const auto result = pair.compare();

  CHECK(result.exit == 0);
  CHECK_THAT(result.out, has("y: agrees") && has("The files agree."));
  CHECK(pair.files() == std::vector<std::string>{"a.onnx", "b.onnx"});
}

TEST_CASE("the first value that departs is named, under any name") {
  const std::string body =
      GENERATE("t2 = Elu(t1)",
               // It passes its input on, which equals a value of the first file.
               "t2 = Clip(t1)", "m = Abs(t1) n = Add(m, k) t2 = Div(t1, n)",
               "s = Shape(t1) r = Reshape(t1, flat) u = Reshape(r, s) t2 = Elu(u)");
  const Pair pair(chain_with("Softsign(b)"), renamed_chain_with(body));

  const auto finding = pair.report().at("findings").at(0);

  CHECK(finding.at("node") == "t2");
  CHECK(finding.at("source").at("line") == 7);
  CHECK(finding.at("departure").at("reference_value") == "gate");
  CHECK(finding.at("departure").at("outputs") == nlohmann::json::array({"y"}));
}

TEST_CASE("a difference that a later node undoes is not the departure") {
  const auto graph = [](std::string_view body) {
    return fmt::format("g (float[4, 8] x) => (float[4, 8] y) <float one = {{1}}> {{ {} }}", body);
  };
  const Pair pair(graph("a = Identity(x) b = Softmax(a) c = Sin(b) y = Neg(c)"),
                  graph("a = Add(x, one) b = Softmax(a) c = Cos(b) y = Neg(c)"));

  CHECK(pair.report().at("findings").at(0).at("node") == "c");
}

TEST_CASE("a difference is found in either branch of a flag") {
  const std::string operands = GENERATE("x, minus", "minus, x");
  const auto graph = [](std::string_view chosen) {
    return fmt::format(
        "g (float[4] x, bool flag) => (float[4] y) {{ minus = Neg(x) y = Where(flag, {}) }}",
        chosen);
  };

  CHECK(Pair(graph("x, x"), graph(operands)).compare().exit == 1);
}

TEST_CASE("the exit status of a comparison is the same in every format") {
  const std::string format = GENERATE("text", "json", "github", "sarif", "markdown");
  const Pair pair(chain_with("Softsign(b)"), chain_with("Elu(b)"));

  const auto result = pair.compare({"--output-format", format});

  CHECK(result.exit == 1);
  CHECK_THAT(result.out, has("gate") && has("a.onnx"));
  CHECK(pair.run({"compare", "a.onnx", "a.onnx", "--output-format", format}).exit == 0);
  CHECK(pair.run({"compare", "a.onnx", "absent.onnx", "--output-format", format}).exit == 2);
}

TEST_CASE("files that cannot be compared are never said to agree") {
  const std::string plain = "g (float[N] x) => (float[N] y) { y = Abs(x) }";
  const std::string random = "g (float[N] x) => (float[N] y) { y = RandomNormalLike(x) }";
  const std::string nan = "g (float[N] x) => (float[N] y) { z = Sub(x, x) y = Div(z, z) }";
  const auto [first, second, exit, said] =
      GENERATE_COPY(table<std::string, std::string, int, std::string>({
          {plain, "g (float[N] z) => (float[N] y) { y = Abs(z) }", 2, "needs the input \"x\""},
          {plain, "g (float[N] x) => (float[N] z) { z = Abs(x) }", 1, "has the output \"y\""},
          {plain, "g (float[N] x) => (float[N] y) <int64[1] n = {3}> { y = Reshape(x, n) }", 1,
           "a.onnx runs, and this model does not run"},
          {"g (float[N] x) => (float[N] y) { y = Abs(nothing) }", plain, 2, "a.onnx does not load"},
          {random, random, 2, "random numbers"},
          {nan, nan, 1, "[run-all-nan]"},
      }));

  const auto result = Pair(first, second).compare();

  CHECK(result.exit == exit);
  CHECK_THAT(result.out + result.err, has(said) && !has("The files agree"));
}

TEST_CASE("rounding to int8 is told from a broken layer") {
  const Pair rounded(quantised_layers({0, 0, 0}), quantised_layers({0.05, 0.03, 0.03}));
  const Pair broken(quantised_layers({0, 0, 0}), quantised_layers({0.05, 3, 0.03}));

  const auto passed = rounded.compare();
  const auto failed = broken.compare();

  CHECK(passed.exit == 0);
  CHECK_THAT(passed.out, has("within the rounding that is expected of int8") &&
                             has("No layer of") && has("dB │"));
  CHECK(rounded.compare({"--min-snr", "60"}).exit == 1);
  CHECK(rounded.compare({"--rtol", "1e-4"}).exit == 1);
  CHECK(failed.exit == 1);
  CHECK_THAT(failed.out, has("error: MatMul \"product1\"") && has("Broken layers: 1 of") &&
                             has("leave out: product1, act1") && has("at output"));
  CHECK_THAT(broken.compare({"-v"}).out, has("Every layer") && has("Neg \"y\""));
  CHECK_THAT(broken.compare({"--output-format", "markdown"}).out, has("dB │") && has("| broken |"));
}

TEST_CASE("a float16 file is compared with float32, and its overflow is located") {
  const auto graph = [](std::string_view type, double scale) {
    return fmt::format(R"(g ({0}[4, 8] x) => ({0}[4, 8] y) <{0} scale = {{{1}}}> {{
      large = Mul(x, scale) square = Mul(large, large) y = Sqrt(square) }})",
                       type, scale);
  };

  CHECK(Pair(graph("float", 3), graph("float16", 3)).compare().exit == 0);
  CHECK(Pair(graph("float", 3), graph("float16", 3.25)).compare().exit == 1);
  CHECK(Pair(graph("float", 512), graph("float16", 512)).report().at("findings").at(0).at("node") ==
        "square");
}

TEST_CASE("a model whose values fill several stretches is followed across them") {
  const auto graph = [](std::string_view fourth) {
    return fmt::format(R"(g (float[3000000] x) => (float[3000000] y) {{
      a = Sin(x) b = Cos(a) c = Add(b, x) d = {}(c) e = Mul(d, a) y = Neg(e) }})",
                       fourth);
  };

  CHECK(Pair(graph("Tanh"), graph("Sigmoid")).report().at("findings").at(0).at("node") == "d");
}

TEST_CASE("a reproducer holds the layer that departs, and replaces no other model") {
  const Pair pair(chain_with("Softsign(b)"), chain_with("Elu(b)"));
  pair.write("mine/model.onnx", clean_model());

  CHECK(pair.compare({"--save-reproducer", "small"}).exit == 1);
  CHECK(pair.compare({"--save-reproducer", "small"}).exit == 1);
  CHECK(pair.compare({"--save-reproducer", "mine"}).exit == 2);

  CHECK_THAT(pair.run({"check", "small/model.onnx", "--test-data", "small"}).out,
             has("Elu \"gate\"") && has("[result-differs]"));
  CHECK_THAT(pair.read("small/model.onnx"), !has("Tanh") && !has("net.py"));
  CHECK(pair.read("mine/model.onnx") == clean_model());
}

TEST_CASE("a configuration file names no runner, and saves only into its own folder") {
  const auto [key, said] = GENERATE(table<std::string, std::string>({
      {"runner = 'npu.py'", "cannot make onnx-fix run code"},
      {"save-reproducer = '../outside'", "the file's own folder"},
      {"save-profile = '/tmp/learnt.toml'", "the file's own folder"},
  }));
  const Workspace here;
  here.write("m.onnx", clean_model());
  here.write("onnx-fix.toml", key);

  const auto result = here.run({"m.onnx", "-o", "out.onnx", "--verify"});

  CHECK(result.exit == 2);
  CHECK_THAT(result.err, has(said));
}

TEST_CASE("a configuration file does not save through a link that leaves its folder") {
  const std::string path =
      GENERATE("link/small", "missing/../link/small", "a/b/../../link/c/small");
  const Workspace here;
  const TempDir outside;
  link_or_skip(outside.path(), here / "link");
  here.write("m.onnx", clean_model());
  here.write("onnx-fix.toml", fmt::format("save-reproducer = '{}'", path));

  const auto result = here.run({"m.onnx", "-o", "out.onnx", "--verify"});

  CHECK(result.exit == 2);
  CHECK_THAT(result.err, has("the file's own folder"));
}

}  // namespace onnx_fix::testing
