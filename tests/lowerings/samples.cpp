#include "tests/lowerings/samples.h"

#include <fmt/format.h>

namespace onnx_fix::testing {
namespace {

constexpr const char* extremes =
    "float[N, 22] x {-inf, -3e38, -6e4, -300, -100, -20, -3, -1.5, -1e-4, -0.0, 0, 1e-7, 1e-4, "
    "0.2, "
    "0.7, 3, 20, 100, 6e4, 3e38, inf, nan}";
constexpr const char* pairs =
    "float[N, 14] x {1, 2, 3, nan, 0, inf, -inf, 41, 6e4, 1e-5, 0, 1, -0.0, 3e38}; "
    "float[14] w {2, 2, 1, 1, nan, inf, 0, 41, 6e4, 1e-5, 0, 0, 5, -inf}";
constexpr const char* integers = "int32[6] x {-7, 7, 7, -7, 0, 4}; int32[6] w {2, -2, 2, -2, 3, 4}";
constexpr const char* truths = "bool[4] x {0, 0, 1, 1}; bool[4] w {0, 1, 0, 1}";
constexpr const char* image = "float[N, 4, 3, 6] x";

/// A reference for an operator that ONNX Runtime lacks in float16, or gets wrong there.
std::string in_float32(std::string_view op, std::string_view more_inputs = "") {
  return fmt::format("f = Cast <to = 1> (x)\n r = {} (f{})\n y = CastLike (r, x)", op, more_inputs);
}

void add_elementwise(std::vector<Sample>& all) {
  for (const char* op : {"Relu",
                         "LeakyRelu <alpha = 0.2>",
                         "Elu <alpha = 0.5>",
                         "Selu",
                         "Celu <alpha = 2.0>",
                         "Sigmoid",
                         "Tanh",
                         "HardSigmoid",
                         "HardSwish",
                         "Softplus",
                         "Mish",
                         "Softsign",
                         "Gelu",
                         "Gelu <approximate = \"tanh\">",
                         "Neg",
                         "Abs",
                         "Reciprocal",
                         "Floor",
                         "Ceil",
                         "Sqrt",
                         "Dropout",
                         "Sign",
                         "Cosh",
                         "Sinh",
                         "ThresholdedRelu <alpha = 0.7>",
                         "Shrink",
                         "Celu <alpha = 0.5>",
                         "Identity"}) {
    all.push_back({20, extremes, "", fmt::format("y = {} (x)", op), "float", in_float32(op)});
  }
  for (const char* op : {"Cos", "Tan"})
    all.push_back({20, "float[N, 9] x {-300, -1.5, -1e-4, 0, 0.7, 3, 20, inf, nan}", "",
                   fmt::format("y = {} (x)", op)});
  all.push_back({20, "float[N, 5] x", "", "y = Celu <alpha = -1.5> (x)", "float",
                 in_float32("Celu <alpha = -1.5>")});
  // On some processors ONNX Runtime's Erf turns NaN into 1.
  all.push_back({20, "float[N, 10] x {-inf, -100, -1.5, -1e-4, 0, 0.2, 0.7, 3, 6e4, inf}", "",
                 "y = Erf (x)"});
  all.push_back({24, extremes, "", "y = Swish <alpha = 2.0> (x)"});
  all.push_back(
      {20, "float[N, 9] x {-1, -0.99, -1e-5, 0, 0.3, 0.9, 1, 2, nan}", "", "y = Atanh (x)"});
  all.push_back({18, extremes, "float w = {-0.25}", "y = Div (x, w)"});
  all.push_back({18, "float[N, 2] x {6e4, 1}; float[2] w {-6e4, 2}", "", "y = Sum (x, x, w)"});
  all.push_back({18, "float[N, 11] x {-3e38, -1, 0, 1e-7, 0.1, 5.9, 6, 6.1, 12.5, 6e4, 3e38}",
                 "float a = {0}, float b = {6}", "y = Clip (x, a, b)"});
  all.push_back({20, "float[N, 5] x", "", "t = Identity (x)\n y = Identity (t)"});
  for (const char* op : {"Add", "Sub", "Div", "Sum", "Mean", "Max", "Min"})
    all.push_back({18, pairs, "", fmt::format("y = {} (x, w)", op)});
  all.push_back({18, "float[N, 5] x; float[5] w", "", "y = PRelu (x, w)"});
  all.push_back({18, "float[N, 5] x; int32[1] w", "", "y = CastLike (x, w)", "int32"});
  for (const char* op : {"Mod", "Mod <fmod = 1>", "Max"})
    all.push_back({18, integers, "", fmt::format("y = {} (x, w)", op), "int32"});
  for (const char* op : {"Less", "Greater", "LessOrEqual", "GreaterOrEqual", "Equal"}) {
    for (const char* inputs : {pairs, integers})
      all.push_back({18, inputs, "", fmt::format("y = {} (x, w)", op), "bool"});
  }
  for (const char* op : {"IsNaN", "IsInf", "IsInf <detect_positive = 0>"})
    all.push_back({20, pairs, "", fmt::format("y = {} (x)", op), "bool"});
  for (const char* call : {"And (x, w)", "Or (x, w)", "Xor (x, w)", "Not (x)"})
    all.push_back({18, truths, "", fmt::format("y = {}", call), "bool"});
  all.push_back({18, "bool[2] x {0, 1}", "float a = {2}, float b = {-3}", "y = Where (x, a, b)"});
  all.push_back({18, extremes, "float a = {0}, float b = {6}", "y = Clip (x, a, b)"});
  all.push_back({10, "float[N, 5] x", "", "y = Clip <max = 0.5> (x)"});
  for (const char* exponent : {"0", "1", "2", "3", "-2", "7", "0.5", "-1.5", "0.3"}) {
    all.push_back({18, "float[N, 12] x {-inf, -2, -0.5, 0, 0.001, 0.1, 1, 2.5, 9, 300, inf, nan}",
                   fmt::format("float e = {{{}}}", exponent), "y = Pow (x, e)"});
  }
  all.push_back({18, "float[N, 8] x {-inf, -3, 0, 0.3, 2, 4.5, inf, nan}", "float base = {10}",
                 "y = Pow (base, x)"});
}

void add_reductions(std::vector<Sample>& all) {
  for (const char* op : {"Mean", "Sum", "Max", "Min", "L1", "L2", "SumSquare", "LogSumExp"}) {
    all.push_back(
        {18, image, "int64[2] a = {3, 1}", fmt::format("y = Reduce{} <keepdims = 0> (x, a)", op)});
    // ONNX Runtime skips the negative axes of an empty tensor.
    all.push_back(
        {18, "float[2, 4, 3] x", "int64[1] a = {-2}", fmt::format("y = Reduce{} (x, a)", op)});
    all.push_back({11, image, "", fmt::format("y = Reduce{} (x)", op)});
    // It also takes the mean of nothing for 0.
    if (std::string_view(op) == "Mean")
      all.back().reference =
          "s = ReduceSum (x)\n n = Size (x)\n c = CastLike (n, x)\n y = Div (s, c)";
  }
  all.push_back({18, "float[2, 3] x {1, 2, 3, 4, 5, 6}", "", "y = ReduceLogSum (x)"});
  all.push_back({18, "float[2, 2] x {1000, 1001, -1000, -inf}", "int64[1] a = {1}",
                 "y = ReduceLogSumExp (x, a)", "float", in_float32("ReduceLogSumExp", ", a")});
  all.push_back({18, "int32[3] x {5, -2147483648, 7}", "", "y = ReduceMin (x)", "int32"});
  for (const char* op : {"Softmax", "LogSoftmax"}) {
    all.push_back({18, "float[2, 3] x {1000, 1001, 990, -1000, -1001, -1002}", "",
                   fmt::format("y = {} (x)", op)});
    for (const int opset : {11, 13})
      all.push_back({opset, image, "", fmt::format("y = {} <axis = 2> (x)", op)});
  }
  for (const char* op : {"GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool <p = 3>",
                         "LpNormalization <axis = 1>", "LpNormalization <p = 1>"}) {
    all.push_back({18, image, "", fmt::format("y = {} (x)", op)});
  }
  for (const char* op :
       {"ArgMax <axis = 1>", "ArgMin <axis = -1, keepdims = 0, select_last_index = 1>"}) {
    all.push_back(
        {18, "float[2, 4] x {1, 3, 3, 1, 0, 0, 2, 2}", "", fmt::format("y = {} (x)", op), "int64"});
  }
  for (const char* op : {"CumSum", "CumSum <exclusive = 1, reverse = 1>"})
    all.push_back({18, image, "int64 a = {-1}", fmt::format("y = {} (x, a)", op)});

  all.push_back({18, "float32[2, 4, 3, 6] x", "", "y = MeanVarianceNormalization (x)", "float32"});

  const std::string channels = std::string(image) + "; float[4] s; float[4] t";
  all.push_back({18, "float[N, 2, 5] x; float[2, 5] s; float[5] t", "",
                 "y, z = LayerNormalization <axis = 1> (x, s, t)", "float float32"});
  // Sums and squares beyond the range of float16, and a mean far above the deviation.
  const std::string large =
      "float[N, 2, 4] x {6e4, 5e4, 6e4, 4e4, 1001, 1002, 1000, 1001}; float[2] s; float[4] t";
  for (const char* call :
       {"ReduceMean <axes = [2]> (x)", "GlobalAveragePool (x)", "LayerNormalization (x, t)",
        "InstanceNormalization (x, s, s)", "LpNormalization (x)", "Softmax (x)"})
    all.push_back({17, large, "", fmt::format("y = {}", call)});
  all.push_back({17, "float[N, 2] x {300, 400}", "", "y = ReduceL2 <axes = [1]> (x)"});
  all.push_back({23, "float[N, 5] x; float[5] s", "", "y = RMSNormalization (x, s)"});
  all.push_back({21, channels, "", "y = GroupNormalization <num_groups = 2> (x, s, t)"});
  all.push_back({18, channels, "", "y = InstanceNormalization (x, s, t)"});
  all.push_back(
      {18, channels, "float[4] v = {1, 2, 0.5, 3}", "y = BatchNormalization (x, s, t, t, v)"});
}

void add_products(std::vector<Sample>& all) {
  all.push_back({18, "float[4, N] x; float[5, 4] w; float[5] c", "",
                 "y = Gemm <transA = 1, transB = 1, alpha = 0.5, beta = 2.0> (x, w, c)"});
  all.push_back({18, "float[N, 4] x; float[4, 5] w", "", "y = MatMul (x, w)"});
  for (const char* equation : {"bhqd,bhkd->bhqk", "abcd,abed", "...cd,...ed->...ec",
                               "abcd,aefd->afbce", "abcd,abed->b", "abcd,aefd->fa"}) {
    all.push_back({18, "float[N, 2, 4, 5] x; float[N, 2, 3, 5] w", "",
                   fmt::format("y = Einsum <equation = \"{}\"> (x, w)", equation)});
  }
  all.push_back({18, "float[N, 4] x; float[4, M] w; float[M] v", "",
                 "y = Einsum <equation = \"ij,jk,k->i\"> (x, w, v)"});
  all.push_back({18, image, "", "y = Einsum <equation = \"abcd->ab\"> (x)"});
  all.push_back({23, "float[N, 4, 3, 2] x; float[N, 2, 3, 2] w", "",
                 "y = Attention <is_causal = 1> (x, w, w)"});
  all.push_back({23, "float[1, 2, 3, 4] x; float[1, 3, 2] c; float[1, 3, 2] s", "",
                 "y = RotaryEmbedding (x, c, s)"});
  for (const char* window : {"strides = [2, 3], pads = [1, 0, 0, 2], output_padding = [1, 0]",
                             "group = 2, dilations = [2, 1]"}) {
    all.push_back({18, std::string(image) + "; float[4, 3, 2, 3] w", "",
                   fmt::format("y = ConvTranspose <{}> (x, w)", window)});
  }
}

void add_layouts(std::vector<Sample>& all) {
  all.push_back({18, "float[N, 1, M, 1] x", "int64[2] a = {1, -1}", "y = Squeeze (x, a)"});
  all.push_back({11, "float[1, 3, 1] x", "", "y = Squeeze (x)"});
  for (const char* inputs : {image, "float[N, M] x"}) {
    all.push_back({18, inputs, "int64[2] a = {0, -1}", "y = Unsqueeze (x, a)"});
    all.push_back({18, inputs, "", "y = Flatten (x)"});
    all.push_back({18, inputs, "", "y, z = Split <num_outputs = 2> (x)"});
  }
  all.push_back({18, image, "", "y = Flatten <axis = -1> (x)"});
  all.push_back({13, image, "int64[2] s = {1, 5}", "y, z = Split <axis = -1> (x, s)"});
  all.push_back({18, "float[N, 2] x", "int64[2] r = {2, 3}", "y = Tile (x, r)"});
  all.push_back({18, "float[N, 1] x", "int64[3] s = {2, 1, 4}", "y = Expand (x, s)"});
  all.push_back({18, "bool[2] x {0, 1}", "int64[2] s = {1, 1}", "y = Expand (x, s)", "bool"});
  all.push_back(
      {18, image, "int64[8] p = {0, 0, 1, -2, 0, 0, 2, 1}, float v = {7}", "y = Pad (x, p, v)"});
  for (const char* mode : {"edge", "reflect", "wrap"}) {
    all.push_back({19, image, "int64[4] p = {2, 1, 0, 2}, int64[2] a = {-1, 2}",
                   fmt::format("y = Pad <mode = \"{}\"> (x, p, \"\", a)", mode)});
  }
  for (const char* op :
       {"DepthToSpace <blocksize = 2>", "DepthToSpace <blocksize = 2, mode = \"CRD\">",
        "SpaceToDepth <blocksize = 2>"}) {
    all.push_back({18, "float[N, 8, 2, 4] x", "", fmt::format("y = {} (x)", op)});
  }
  for (const char* mode : {"nearest", "linear"}) {
    for (const char* coordinates :
         {"half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"}) {
      const auto op = fmt::format(
          "y = Resize <mode = \"{}\", coordinate_transformation_mode = \"{}\">", mode, coordinates);
      all.push_back({18, image, "float32[4] s = {1, 1, 2.5, 0.5}", op + " (x, \"\", s)"});
      all.push_back(
          {18, "float[1, 2, 3, 6] x", "int64[4] s = {1, 2, 1, 11}", op + " (x, \"\", \"\", s)"});
    }
  }
}

void add_indexing(std::vector<Sample>& all) {
  all.push_back({18, image, "int64 i = {-2}", "y = Gather <axis = 1> (x, i)"});
  all.push_back(
      {18, image,
       "int64[2] a = {-1, 1}, int64[2] b = {0, 9}, int64[2] c = {3, 1}, int64[2] d = {-2, 2}",
       "y = Slice (x, a, b, c, d)"});
  all.push_back(
      {18, "float[3, 4, N] x", "int64[2, 1, 2] i = {2, -1, 0, 1}", "y = GatherND (x, i)"});
  all.push_back({18, "float[3, 4, 2] x; int64[2, 2] i {2, -1, -3, 1}", "", "y = GatherND (x, i)"});
  all.push_back({18, "float[3, 4] x; int64[2, 3] i {3, -1, 0, 1, 1, -4}", "",
                 "y = GatherElements <axis = 1> (x, i)"});
  all.push_back({18, "float[3, 4, 2] x; float[2, 2] u", "int64[2, 2] i = {2, -1, 0, 1}",
                 "y = ScatterND <reduction = \"none\"> (x, i, u)"});
  all.push_back({18, "float[3] x; int64[4] i {0, 2, 0, -1}; float[4] u", "",
                 "y = ScatterElements <reduction = \"max\"> (x, i, u)"});
  all.push_back({18, image, "int64 k = {1}", "y = Trilu <upper = 0> (x, k)"});
  all.push_back({18, "int64[4] x {0, 2, -1, 7}", "int64 d = {3}, float[2] v = {5, 7}",
                 "y = OneHot <axis = 0> (x, d, v)"});
  all.push_back({18, "float[2, 2] x {0, 1e-30, -1, 0}", "", "y = NonZero (x)", "int64"});
  all.push_back({18, "float[1] x", "int64[2] s = {9, 10}",
                 "y = ConstantOfShape <value = float[1] {2.5}> (s)"});
  all.push_back({18, "float[1] x", "float32 a = {1}, float32 b = {60}, float32 c = {0.5}",
                 "y = Range (a, b, c)", "float32"});
  all.push_back({18, "float[2, 3] x", "", "y = Shape (x)", "int64"});
  all.push_back({18, "float[2, 3] x; float[6] w", "", "s = Shape (w)\n y = Reshape (x, s)"});
  all.push_back({18, "float[1] x", "", "y = Constant <value_floats = [1.0, 2.0]> ()", "float32"});
}

}  // namespace

std::vector<Sample> lowering_samples() {
  std::vector<Sample> all;
  for (const auto add : {add_elementwise, add_reductions, add_products, add_layouts, add_indexing})
    add(all);
  return all;
}

}  // namespace onnx_fix::testing
