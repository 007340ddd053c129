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

void add_positions(std::vector<Sample>& all) {
  const char* block = "float[N, 3, 4] x";
  all.push_back({18, block, "int64[2] a = {-1, 1}", "y = Unsqueeze (x, a)"});
  all.push_back({18, block, "", "y = LogSoftmax <axis = -2> (x)"});
  all.push_back({18, block, "", "y = Hardmax <axis = 1> (x)"});
  all.push_back({11, block, "", "y = Hardmax <axis = 1> (x)"});
  all.push_back({18, "float[N, 4] x {1, 3, 3, 2}", "",
                 "y = ArgMax <axis = 1, select_last_index = 1> (x)", "int64"});
  all.push_back(
      {18, block, "int64[1] k = {1}", "y, z = TopK <axis = 1, sorted = 0> (x, k)", "float int64"});
  all.push_back({18, "float[N, 3] x; int32[2] i {-1, 0}", "", "y = Gather <axis = 1> (x, i)"});
  all.push_back(
      {18, "float[3, 4] x; int64[2, 3] i {-1, 0, 2, 1, -3, 0}", "", "y = GatherElements (x, i)"});
  all.push_back({18, "float[2, 4] x; int64[3, 2] i {-1, 0, 1, 1, -2, 0}; float[3, 2] u", "",
                 "y = ScatterElements <reduction = \"max\"> (x, i, u)"});
  for (const char* bounds : {"s {-1, 1}; int64[2] e {-99, 99}", "s {99, -99}; int64[2] e {0, -1}"})
    all.push_back({18, fmt::format("float[N, 7] x; int64[2] {}", bounds),
                   "int64[2] a = {0, 1}, int64[2] t = {-2, 3}", "y = Slice (x, s, e, a, t)"});
  all.push_back({18, "float[N, 3] x; bool[3] c {1, 0, 1}", "", "y = Compress <axis = 1> (x, c)"});
  all.push_back({18, "float[3, 2, M] x; int64[2] n {3, 2}", "", "y = ReverseSequence (x, n)"});
  all.push_back({18, "float[N, 4] x", "", "y = EyeLike <k = 1> (x)"});
  all.push_back({18, "float[N, 3, 3] x", "", "y = Einsum <equation = \"bii->ib\"> (x)"});
}

void add_plainer_forms(std::vector<Sample>& all) {
  all.push_back({18, "float[N, 3, 2] x", "", "y = Transpose (x)"});
  all.push_back({18, "float x; float w", "", "y = Sub (x, w)"});
  all.push_back({18, "float[N, 3] x", "int64[2] p = {1, 2}, int64[1] a = {-1}",
                 "y = Pad <mode = \"edge\"> (x, p, , a)"});
  all.push_back(
      {18, "float[2, 3] x", "int64[2] s = {3, -1}", "y = Reshape <allowzero = 1> (x, s)"});
  all.push_back({18, "float[N, 3, M] x", "", "y = Shape <start = -2> (x)", "int64"});
  all.push_back({18, "float[N, 9] x {-2.5, -1.5, -0.5, 0.4999, 0.5, 1.5, 2.6, inf, nan}", "",
                 "y = Round (x)"});
  all.push_back(
      {18, "int64[N, 8] x {2, -3, 0, 1, -1, -1, 5, 7}; int64[8] e {40, 5, 0, 99, 101, -3, -1, 1}",
       "", "y = Pow (x, e)", "int64"});
  all.push_back({18, "int64[N, 3] x {-7, 0, 3037000499}", "", "y = Mul (x, x)", "int64"});
  const char* truths = "bool[N, 4] x {0, 0, 1, 1}; bool[4] w {0, 1, 0, 1}";
  all.push_back({18, truths, "", "y = Equal (x, w)", "bool"});
  all.push_back({18, truths, "", "n = Not (w)\n y = Where (x, w, n)", "bool", "y = Equal (x, w)"});
  all.push_back({18, "float[N, 5, 2, 2] x", "", "y = LRN <size = 3, alpha = 0.5, bias = 2.0> (x)"});
  all.push_back({18,
                 "float32[1, 3, 4] x {0, 0, 2, 2, 0, 0, 2, 2.1, 5, 5, 6, 6}; float32[1, 1, 3] s "
                 "{-1, -0.5, -9}",
                 "int64 most = {9223372036854775807}, float32 overlap = {0.5}",
                 "y = NonMaxSuppression (x, s, most, overlap)", "int64"});
  for (const char* attribute : {"softcap = 0.5", "is_causal = 1"})
    all.push_back({23, "float[N, 2, 3, 4] x; float[N, 2, 2, 4] p", "",
                   fmt::format("y, z, v = Attention <{}> (x, x, x, , p, p)", attribute)});
}

void add_pools(std::vector<Sample>& all) {
  for (const char* op :
       {"MaxPool <", "AveragePool <", "AveragePool <count_include_pad = 1,", "LpPool <p = 3,"}) {
    for (const char* window :
         {"ceil_mode = 1, strides = [2, 2], pads = [1, 1, 1, 0]",
          "auto_pad = \"SAME_LOWER\", strides = [2, 1]", "dilations = [2, 1], pads = [1, 0, 0, 1]"})
      all.push_back({22, "float[N, 2, 5, 6] x", "",
                     fmt::format("y = {} kernel_shape = [2, 3], {}> (x)", op, window)});
  }
  all.push_back({18, "float[N, 2, 7] x", "",
                 "y = MaxPool <kernel_shape = [3], strides = [2], pads = [1, 0]> (x)"});
}

void add_convolutions(std::vector<Sample>& all) {
  const char* line = "float[N, 2, 5] x; float[2, 2, 3] w; float[2] b";
  all.push_back({18, line, "", "y = Conv <pads = [2, 0], dilations = [2]> (x, w, b)"});
  for (const char* window : {"auto_pad = \"SAME_UPPER\"", "auto_pad = \"SAME_LOWER\"",
                             "output_shape = [10]", "pads = [1, 0], output_padding = [1]"})
    all.push_back(
        {18, line, "", fmt::format("y = ConvTranspose <strides = [2], {}> (x, w, b)", window)});
}

void add_resampling(std::vector<Sample>& all) {
  const auto resize = [&](const char* constants, const char* attributes, const char* inputs) {
    all.push_back({19, "float[2, 2, 7, 5] x", constants,
                   fmt::format("y = Resize <axes = [2, 3], {}> (x, {})", attributes, inputs)});
  };
  const char* smaller = "int64[2] s = {3, 4}";
  resize("float32[2] s = {2, 3}", "mode = \"nearest\"", ", s");
  resize("float32[2] s = {1.7, 0.6}",
         "mode = \"linear\", coordinate_transformation_mode = \"half_pixel_symmetric\"", ", s");
  resize("int64[2] s = {9, 8}", "mode = \"cubic\", exclude_outside = 1", ", , s");
  resize(smaller, "mode = \"linear\", antialias = 1", ", , s");
  resize(smaller, "mode = \"cubic\", antialias = 1", ", , s");
  resize(smaller, "keep_aspect_ratio_policy = \"not_smaller\"", ", , s");
  resize("float32[4] r = {0.25, 0, 1.25, 0.5}, int64[2] s = {4, 3}",
         "mode = \"linear\", coordinate_transformation_mode = \"tf_crop_and_resize\", "
         "extrapolation_value = 9.0",
         "r, , s");
  all.push_back({18, "float[N, 2, 5] x", "float32[3] s = {1, 1, 1.5}",
                 "y = Resize <mode = \"linear\"> (x, , s)"});
  for (const char* mode : {"linear", "nearest", "cubic"}) {
    for (const char* padding : {"\"zeros\"", "\"border\", align_corners = 1", "\"reflection\""})
      all.push_back(
          {20, "float[N, 2, 4, 5] x; float[N, 3, 2, 2] g", "",
           fmt::format("y = GridSample <mode = \"{}\", padding_mode = {}> (x, g)", mode, padding)});
  }
  for (const char* mode :
       {"mode = \"max\"", "coordinate_transformation_mode = \"output_half_pixel\""})
    all.push_back(
        {18,
         "float32[2, 2, 6, 5] x; float32[2, 4] r {1, 2, 7, 3, -5, -1, 13, 11}; int64[2] i {1, 0}",
         "",
         fmt::format("y = RoiAlign <output_height = 2, output_width = 3, sampling_ratio = 2, "
                     "spatial_scale = 0.5, {}> (x, r, i)",
                     mode),
         "float32"});
}

void add_recurrent(std::vector<Sample>& all) {
  const auto layer = [&](int gates, int ways, const char* more, const char* call) {
    all.push_back(
        {18,
         fmt::format(
             "float[3, 2, 2] x; float[{0}, {1}, 2] w; float[{0}, {1}, 2] r; float[{0}, {2}] b{3}",
             ways, 2 * gates, 4 * gates, more),
         "", fmt::format("y, z = {}", call)});
  };
  layer(1, 1, "",
        "RNN <hidden_size = 2, direction = \"reverse\", activations = [\"Relu\"], clip = 0.75> (x, "
        "w, r, b)");
  layer(3, 1, "; float[1, 2, 2] h",
        "GRU <hidden_size = 2, linear_before_reset = 1> (x, w, r, b, , h)");
  layer(3, 2, "; int32[2] n {3, 1}",
        "GRU <hidden_size = 2, direction = \"bidirectional\"> (x, w, r, b, n)");
  layer(4, 1, "; float[1, 6] p", "LSTM <hidden_size = 2> (x, w, r, b, , , , p)");
  layer(4, 1, "",
        "LSTM <hidden_size = 2, input_forget = 1, activations = [\"HardSigmoid\", \"Tanh\", "
        "\"Softsign\"], activation_alpha = [0.25]> (x, w, r, b)");
  all.push_back({18, "float[2, 3, 2] x; float[1, 2, 2] w", "",
                 "y = RNN <hidden_size = 2, layout = 1> (x, w, w)", "float",
                 "t = Transpose <perm = [1, 0, 2]> (x)\n s = RNN <hidden_size = 2> (t, w, w)\n y = "
                 "Transpose <perm = [2, 0, 1, 3]> (s)"});
}

void add_fourier(std::vector<Sample>& all) {
  const char* length = "int64 n = {6}, int64 step = {2}";
  all.push_back({20, "float[N, 2, 4, 1] x", "", "y = DFT <onesided = 1> (x)"});
  all.push_back({18, "float[N, 4, 2, 2] x", length, "y = DFT <inverse = 1> (x, n)"});
  all.push_back({18, "float32[N, 11, 1] x; float32[6] w", length,
                 "y = STFT <onesided = 1> (x, step, w, n)", "float32"});
}

void add_quantized(std::vector<Sample>& all) {
  const char* by_column = "float32[4] s = {0.5, 1, 2, 0.25}, int8[4] zero = {0, 3, -7, 1}";
  all.push_back({18, "float32[N, 4] x {1.25, 2.5, -900, 900}", by_column,
                 "y = QuantizeLinear (x, s, zero)", "int8"});
  all.push_back({18, "int8[N, 4] x {-128, 5, 127, 0}", by_column,
                 "y = DequantizeLinear (x, s, zero)", "float32"});
  all.push_back({18, "uint8[N, 2] x {255, 0}; uint8[2, 2] w {255, 1, 2, 3}", "uint8 zero = {9}",
                 "y = MatMulInteger (x, w, zero, zero)", "int32"});
}

}  // namespace

std::vector<Sample> special_samples() {
  std::vector<Sample> all;
  for (const auto add :
       {add_invalid, add_scatters, add_forms, add_dynamic_sizes, add_casts, add_unrolled,
        add_windows, add_fusions, add_positions, add_plainer_forms, add_pools, add_convolutions,
        add_resampling, add_recurrent, add_fourier, add_quantized})
    add(all);
  return all;
}

}  // namespace onnx_fix::testing
