#include <fmt/format.h>

#include "tests/lowerings/samples.h"

namespace onnx_fix::testing {
namespace {

void add_invalid(std::vector<Sample>& all) {
  const char* small = "float[N, 9] x {-1, -0.5, -1e-6, 0, 1e-7, 0.3, 9, inf, nan}";
  const char* one = "double one = {1}";
  all.push_back({18, small, one, "y = Expm1 (x)", "float",
                 "d = Cast <to = 11> (x)\n e = Exp (d)\n r = Sub (e, one)\n y = CastLike (r, x)"});
  all.push_back({18, small, one, "y = Log1p (x)", "float",
                 "d = Cast <to = 11> (x)\n e = Add (d, one)\n r = Log (e)\n y = CastLike (r, x)"});
  all.push_back({18, "int32[N, 2] x", "", "y = Floor (x)", "int32", "y = Identity (x)"});
  all.push_back({18, "float[N, 5] x {-7, 7, 7.5, -7, 0}; float[5] w {2, -2, 2, -2, 3}", "",
                 "y = Mod (x, w)", "float",
                 "q = Div (x, w)\n f = Floor (q)\n m = Mul (f, w)\n y = Sub (x, m)"});
  all.push_back({18, "bool[N, 4] x {0, 0, 1, 1}; bool[4] w {0, 1, 0, 1}", "",
                 "y = BitwiseXor (x, w)", "bool", "y = Xor (x, w)"});
  all.push_back({18, "float x {3}", "int64[2] s = {0, 1}", "y = NonZero (x)", "int64",
                 "y = ConstantOfShape <value = int64[1] {0}> (s)"});
}

void add_scatters(std::vector<Sample>& all) {
  const char* operands = "float[4, M] x; int64[N, M] i; float[N, M] u";
  all.push_back({18, operands, "double zero = {0}",
                 "y = ScatterElements <reduction = \"mean\"> (x, i, u)", "float",
                 R"(a = Cast <to = 11> (x)
                    b = Cast <to = 11> (u)
                    p = Pow (a, zero)
                    q = Pow (b, zero)
                    s = ScatterElements <reduction = "add"> (a, i, b)
                    n = ScatterElements <reduction = "add"> (p, i, q)
                    m = Div (s, n)
                    y = CastLike (m, x))"});
  // Opset 13 has no reductions, and its Reshape cannot be told a size of 0.
  for (const int opset : {13, 18}) {
    for (const char* reduction : {"add", "max"}) {
      const auto both = [&](const char* inputs, std::string_view op, const char* first = "") {
        const auto call = fmt::format("{} <reduction = \"{}\">", op, reduction);
        all.push_back({opset, inputs, "int64[1] one = {1}",
                       fmt::format("{} y = {} (x, i, u)", first, call), "float",
                       fmt::format("{} a = Cast <to = 1> (x)\n b = Cast <to = 1> (u)\n"
                                   "r = {} (a, i, b)\n y = CastLike (r, x)",
                                   first, call)});
      };
      both(operands, "ScatterElements");
      both("float[4, M] x; int64[N] k; float[N, M] u", "ScatterElements",
           "c = Unsqueeze (k, one)\n s = Shape (u)\n i = Expand (c, s)\n");
      both("float[4, 4, M] x; int64[N, 2] i; float[N, M] u", "ScatterND");
    }
  }
  all.push_back({18, "float[4, M] x; int64[N, M] i", "",
                 "s = Shape (i)\n u = ConstantOfShape <value = float[1] {7}> (s)\n"
                 "y = ScatterElements (x, i, u)"});
}

void add_forms(std::vector<Sample>& all) {
  all.push_back({18, "float[3, 0] x", "", "y = Relu (x)"});
  all.push_back({18, "float[3, 0] x", "int64[1] a = {1}", "y = ReduceProd (x, a)"});
  all.push_back({18, "float[N, 0] x; float[N, 2] w", "", "y = Concat <axis = 1> (x, w)"});
  all.push_back(
      {18, "float[1] x", "int64[0] s = {}", "y = ConstantOfShape <value = float[1] {2.5}> (s)"});
  all.push_back({18, "float[N] x", "", "y = Softmax (x)"});
  all.push_back({18, "float x", "", "y = ReduceMax (x)"});
  all.push_back({18, "float[N] x; float[N] w", "", "y = MatMul (x, w)"});
  all.push_back({18, "float[N, 3] x", "int64[1] a = {1}", "y = CumSum (x, a)"});
  all.push_back(
      {18, "float[N, 4] x {-2, 0, 0.5, inf}; int64[4] e {3, 0, -2, 1}", "", "y = Pow (x, e)"});
  all.push_back({18, "float[N, 4] x; float[4] s", "", "y, unread = LayerNormalization (x, s)"});
  all.push_back({23, "float[N, 2, 3, 4] x; float[N, 1, 1, 3] m", "int64[2] r = {3, 1}",
                 "y = Attention (x, x, x, m)", "float",
                 "e = Expand (m, r)\n y = Attention (x, x, x, e)"});
  all.push_back(
      {23, "float[N, 3, 8] x", "", "y = Attention <q_num_heads = 2, kv_num_heads = 2> (x, x, x)"});
  all.push_back({23, "float[N, 3, 8] x; float[N, 3, 2] c; float[N, 3, 2] s", "",
                 "y = RotaryEmbedding <num_heads = 2, interleaved = 1> (x, c, s)"});
}

void add_dynamic_sizes(std::vector<Sample>& all) {
  for (const int opset : {13, 18}) {
    for (const char* call :
         {"Flatten (x)", "Flatten <axis = 2> (x)", "Squeeze (x, a)", "Unsqueeze (x, a)"})
      all.push_back(
          {opset, "float[N, 1, 2, M] x", "int64[1] a = {1}", fmt::format("y = {}", call)});
    for (const char* call : {"Squeeze", "Unsqueeze"})
      all.push_back(
          {opset, "float[N, 1, M] x; int64[1] a {-2}", "", fmt::format("y = {} (x, a)", call)});
    all.push_back(
        {opset, "float[N, 2, M] x; int64[1] a {1}", "", "y = ReduceSum <keepdims = 0> (x, a)"});
    all.push_back({opset, "float[N, 4, 2, M] x", "", "y = DepthToSpace <blocksize = 2> (x)"});
    all.push_back({opset, "float[N, 2, M, 3] x; float[N, 3, 4] w", "int64[1] a = {1}",
                   "y = Einsum <equation = \"abcd,ade->abce\"> (x, w)", "float",
                   "v = Unsqueeze (w, a)\n y = MatMul (x, v)"});
    all.push_back({opset, "float[3, 4, M] x; int64[N, 2] i {2, -1}", "", "y = GatherND (x, i)"});
  }
  all.push_back({21, "float[N, 4, M] x; float[4] s", "",
                 "y = GroupNormalization <num_groups = 2> (x, s, s)"});
  const std::string size = "s = Shape (x)\n n = Gather (s, zero)\n";
  const char* numbers = "int64 zero = {0}, int64 one = {1}";
  all.push_back({18, "float[N] x", numbers, size + "y = Range (zero, n, one)", "int64"});
  all.push_back({18, "float[N] x; int64[4] i", numbers, size + "y = Mul (i, n)", "int64"});
  all.push_back({18, "float[N, M] x; float[1] w", "", "s = Shape (x)\n y = Expand (w, s)"});
}

void add_casts(std::vector<Sample>& all) {
  all.push_back({18, "float[1] x", "float[2] c = {0.1, -inf}", "y = Cast <to = 11> (c)", "double"});
  all.push_back({18, "bool[N, 2] x {0, 1}", "", "y = Cast <to = 7> (x)", "int64"});
  // 257 and 259 are ties in bfloat16, and 3.4e38 rounds to infinity.
  all.push_back({18,
                 "float[N, 11] x {0, 1e-7, 0.1, 257, 259, -259, 6e4, 1.2345e35, 3.4e38, -inf, nan}",
                 "", "h = Cast <to = 16> (x)\n y = Cast <to = 1> (h)", "float32"});
  all.push_back({18, "int32[N, 4] x {-1, 255, 256, 1000}", "",
                 "h = Cast <to = 2> (x)\n y = Cast <to = 1> (h)", "float32"});
  all.push_back({18, "float[N, 2] x", "", "h = Cast <to = 16> (x)\n y = Shape (h)", "int64"});
}

void add_unrolled(std::vector<Sample>& all) {
  all.push_back({18, "float[N, 2] x", "bool c = {0}",
                 "y = If <then_branch = a () => (float[] p) { p = Relu (x) },"
                 " else_branch = b () => (float[] q) { q = Neg (x) }> (c)"});
  for (const char* split :
       {"<axis = 1, keepdims = 0> (x)", "<axis = 1> (x, step)", "<axis = 1> (x, sizes)"}) {
    all.push_back({18, "float[N, 5] x", "int64 i = {-1}, int64 step = {2}, int64[2] sizes = {1, 4}",
                   fmt::format("s = SplitToSequence {}\n y = SequenceAt (s, i)", split)});
  }
  all.push_back({18, "float[N, 2] x; float[N, 2] w", "",
                 "s = SequenceConstruct (x)\n t = SequenceInsert (s, w)\n"
                 "y = ConcatFromSequence <axis = 1, new_axis = 1> (t)"});
  all.push_back({18, "float[N, 2] x", "", "y = local.Twice (x)"});
}

void add_windows(std::vector<Sample>& all) {
  const char* image = "float[N, 2, 5, 6] x; float[3, 2, 2, 3] w";
  all.push_back({18, image, "", "y = Conv <auto_pad = \"SAME_LOWER\", strides = [2, 2]> (x, w)"});
  all.push_back(
      {18, image, "",
       "y = AveragePool <kernel_shape = [2, 2], pads = [1, 0, 1, 1], count_include_pad = 1> (x)"});
  all.push_back({18, image, "", "y, z = MaxPool <kernel_shape = [2, 3], pads = [1, 0, 0, 1]> (x)",
                 "float int64"});
  all.push_back(
      {18, "float[14] x",
       "int64[1] s = {2}, int64 zero = {0}, int64 one = {1}, int64 n = {2}, int64 m = {14}",
       "y = Resize <nearest_mode = \"floor\", coordinate_transformation_mode = \"asymmetric\"> (x, "
       "\"\", \"\", s)",
       "float", "r = Range (zero, n, one)\n p = Mul (r, m)\n i = Div (p, n)\n y = Gather (x, i)"});
}

void add_fusions(std::vector<Sample>& all) {
  const auto add = [&](const char* inputs, const char* call, const char* reference) {
    all.push_back({20, inputs, "float half = {0.5}", fmt::format("y = com.microsoft.{}", call),
                   "float", reference});
  };
  add("float[N, 4] x; float[5, 4] w", "FusedGemm <activation = \"Relu\", transB = 1> (x, w)",
      "g = Gemm <transB = 1> (x, w)\n y = Relu (g)");
  add("float[N, 4] x; float[5, 4] w", "FusedMatMul <alpha = 0.5, transB = 1> (x, w)",
      "g = Gemm <transB = 1> (x, w)\n y = Mul (g, half)");
  add("float[N, 4] x; float[4] w", "BiasGelu (x, w)", "");
  add("float[N, 2, 4] x; float[N, 2, 4] w; float[4] s", "SkipLayerNormalization (x, w, s)", "");
}

}  // namespace

std::vector<Sample> special_samples() {
  std::vector<Sample> all;
  for (const auto add : {add_invalid, add_scatters, add_forms, add_dynamic_sizes, add_casts,
                         add_unrolled, add_windows, add_fusions})
    add(all);
  return all;
}

}  // namespace onnx_fix::testing
