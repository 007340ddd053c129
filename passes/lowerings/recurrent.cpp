// RNN, GRU and LSTM.

#include "passes/lowerings/lowerings.h"

namespace onnx_fix::passes::lowerings {
namespace {

constexpr std::size_t lengths_input = 4;
constexpr std::size_t first_state_input = 5;

std::size_t count_states(const Site& s) { return s.node.is("LSTM") ? 2 : 1; }
std::int64_t count_directions(const Site& s) {
  return s.text("direction") == "bidirectional" ? 2 : 1;
}

std::int64_t hidden_size(const Site& s) {
  const auto size = s.input(2)->dim(2).value_or(s.integer("hidden_size"));
  require(size > 0 && size <= max_table_size && s.rank() == 3, "its hidden size is not known");
  return size;
}

Values inputs_with_states(const Site& s) {
  Values inputs = s.inputs();
  inputs.resize(std::max(inputs.size(), first_state_input + count_states(s)));
  return inputs;
}

struct Activation {
  std::string name;
  float alpha = 0;
  float beta = 0;

  Expr operator()(Expr x) const {
    if (name == "Affine") return x * alpha + beta;
    if (name == "ScaledTanh") return Tanh(x * beta) * alpha;
    if (name == "HardSigmoid") return Op(name, {x}, {{"alpha", alpha}, {"beta", beta}});
    if (name == "LeakyRelu" || name == "ThresholdedRelu" || name == "Elu")
      return Op(name, {x}, {{"alpha", alpha}});
    return Op(name, {x});
  }
};

/// Those of all directions. Each that has an alpha or a beta takes the next of the listed ones.
std::vector<Activation> activations_of(const Site& s) {
  struct Known {
    std::string_view name;
    std::optional<float> alpha;
    std::optional<float> beta;
  };
  constexpr std::array<Known, 11> known{{{"Relu"},
                                         {"Tanh"},
                                         {"Sigmoid"},
                                         {"Softsign"},
                                         {"Softplus"},
                                         {"Affine", 1, 0},
                                         {"ScaledTanh", 1, 1},
                                         {"HardSigmoid", 0.2F, 0.5F},
                                         {"LeakyRelu", 0.01F},
                                         {"ThresholdedRelu", 1},
                                         {"Elu", 1}}};
  std::vector<std::string> usual{"Sigmoid", "Tanh", "Tanh"};
  usual.resize(s.node.is("LSTM") ? 3 : 2);
  if (s.node.is("RNN")) usual = {"Tanh"};
  const auto count = usual.size() * static_cast<std::size_t>(count_directions(s));
  const auto names = s.get<std::vector<std::string>>("activations");
  require(names.empty() || names.size() >= count, "it lists too few activations");

  auto alphas = s.get<std::vector<float>>("activation_alpha");
  auto betas = s.get<std::vector<float>>("activation_beta");
  const auto next = [](std::vector<float>& listed, std::optional<float> fallback) {
    if (!fallback || listed.empty()) return fallback.value_or(0);
    const float value = listed.front();
    listed.erase(listed.begin());
    return value;
  };
  std::vector<Activation> all;
  for (std::size_t i = 0; i < count; ++i) {
    const std::string name = names.empty() ? usual[i % usual.size()] : names[i];
    const auto one = std::ranges::find(known, name, &Known::name);
    require(one != known.end(), "ONNX defines no activation " + name);
    all.push_back({name, next(alphas, one->alpha), next(betas, one->beta)});
  }
  return all;
}

/// One direction of a layer. Half precision is computed in float32, since errors add up over time.
class Cell {
 public:
  Cell(const Site& s, std::int64_t direction)
      : s_(s), direction_(direction), size_(hidden_size(s)), activations_(activations_of(s)) {
    const auto count = std::ssize(activations_) / count_directions(s);
    activations_.erase(activations_.begin(), activations_.begin() + (direction * count));
    const std::int64_t gates = s.node.is("LSTM") ? 4 : s.node.is("GRU") ? 3 : 1;
    const Expr weights = own(1);
    const Expr recurrence = own(2);
    const Expr biases = own(3);
    for (const auto gate : counting(0, gates)) {
      Expr projected = MatMul(s.wide(), Transpose(part(weights, gate), {1, 0}));
      if (biases) projected = projected + part(biases, gate);
      gates_.push_back({projected, Transpose(part(recurrence, gate), {1, 0}),
                        biases ? part(biases, gates + gate) : biases});
    }
    if (const Expr peepholes = own(7)) {
      for (const auto gate : counting(0, 3)) peepholes_.push_back(part(peepholes, gate));
    }
  }

  /// The hidden state, and an LSTM's cell state.
  [[nodiscard]] std::vector<Expr> initial_states() const {
    std::vector<Expr> states;
    for (std::size_t i = 0; i < count_states(s_); ++i) {
      const Expr given = own(first_state_input + i);
      const Value shape = folded(s_.b, s_.b.concat({s_.x.size(1), s_.ints({size_})}));
      states.push_back(given ? given : Expr(s_.b, s_.b.full(shape, 0, s_.wide()->dtype())));
    }
    return states;
  }

  [[nodiscard]] std::vector<Expr> step(std::int64_t time, const std::vector<Expr>& states) const {
    const Expr h = states.front();
    const auto fed = [&](std::size_t gate) {
      return Gather(gates_[gate].projected, s_.b.integer(time));
    };
    const auto sum = [&](std::size_t gate) { return fed(gate) + recalled(gate, h); };
    if (s_.node.is("RNN")) return {activated(0, sum(0))};
    if (s_.node.is("GRU")) {
      const Expr update = activated(0, sum(0));
      const Expr reset = activated(0, sum(1));
      const Expr kept =
          s_.integer("linear_before_reset") != 0 ? reset * recalled(2, h) : recalled(2, reset * h);
      return {(1 - update) * activated(1, fed(2) + kept) + update * h};
    }
    // The gates are stored as input, output, forget and cell.
    const auto gate = [&](std::size_t which, Expr c) {
      return activated(0, peepholes_.empty() ? sum(which) : sum(which) + peepholes_[which] * c);
    };
    const Expr input = gate(0, states.back());
    const Expr forget = s_.integer("input_forget") != 0 ? 1 - input : gate(2, states.back());
    const Expr c = forget * states.back() + input * activated(1, sum(3));
    return {gate(1, c) * activations_[2](c), c};
  }

 private:
  struct Gate {
    Expr projected;
    Expr recurrence;
    Expr bias;
  };

  /// This direction's part of an input.
  [[nodiscard]] Expr own(std::size_t position) const {
    const Expr all = s_.input(position);
    return all ? Gather(formulas::widened(s_.b, all), s_.b.integer(direction_)) : all;
  }
  [[nodiscard]] Expr part(Expr stacked, std::int64_t gate) const {
    return {s_.b, s_.b.slice(stacked, s_.ints({gate * size_}), s_.ints({(gate + 1) * size_}), {0})};
  }
  [[nodiscard]] Expr recalled(std::size_t gate, Expr h) const {
    const Expr product = MatMul(h, gates_[gate].recurrence);
    return gates_[gate].bias ? product + gates_[gate].bias : product;
  }
  [[nodiscard]] Expr activated(std::size_t which, Expr x) const {
    if (s_.node.has_attr("clip")) x = Max(Min(x, s_.real("clip")), -s_.real("clip"));
    return activations_[which](x);
  }

  const Site& s_;
  std::int64_t direction_;
  std::int64_t size_;
  std::vector<Activation> activations_;
  std::vector<Gate> gates_;
  std::vector<Expr> peepholes_;
};

}  // namespace

Results recurrent_time_first(Site& s) {
  require_form(s.integer("layout") == 1, "its batch is its second axis");
  const auto swapped = [&](Value value) -> Value {
    return value ? Transpose(Expr(s.b, value), {1, 0, 2}) : value;
  };
  Values inputs = inputs_with_states(s);
  inputs.front() = swapped(s.x);
  for (Value& state : std::span(inputs).subspan(first_state_input, count_states(s)))
    state = swapped(state);
  Values results = s.b.copy(s.node, inputs, {{"layout", std::int64_t{0}}}).producer().outputs();
  if (results.front()) results.front() = Transpose(Expr(s.b, results.front()), {2, 0, 1, 3});
  for (Value& state : std::span(results).subspan(1)) state = swapped(state);
  return results;
}

Results recurrent_forwards(Site& s) {
  require_form(
      s.text("direction") == "reverse" && s.integer("layout") == 0 && !s.input(lengths_input),
      "it does not run backwards over whole sequences");
  const auto flipped = [&](Value value) {
    return Op("Slice", {Expr(s.b, value), Ints{-1}, Ints{-to_the_end}, Ints{0}, Ints{-1}});
  };
  Values results = s.b.copy(s.node, {flipped(s.x)}, {{"direction", std::string("forward")}})
                       .producer()
                       .outputs();
  if (results.front()) results.front() = flipped(results.front());
  return results;
}

// Past the end of its sequence, a row keeps its state and gives zeros.
Results recurrent_unrolled(Site& s) {
  constexpr std::int64_t most_steps = 512;
  require_form(s.integer("layout") == 0, "its batch is its first axis");
  require(is_float(s.dtype()), "its input is no float");
  const auto steps = s.size(0);
  require(steps <= most_steps, "it has over 512 steps to write out");
  const Expr lengths =
      s.input(lengths_input) ? s.input(lengths_input).unsqueeze({1}) : Expr(s.b, {});

  std::vector<Values> directions(1 + count_states(s));
  for (const auto direction : counting(0, count_directions(s))) {
    const Cell cell(s, direction);
    std::vector<Expr> states = cell.initial_states();
    Values outputs(static_cast<std::size_t>(steps));
    Ints times = counting(0, steps);
    if (direction == 1 || s.text("direction") == "reverse") std::ranges::reverse(times);
    for (const auto time : times) {
      const std::vector<Expr> next = cell.step(time, states);
      const auto if_running = [&](Expr value, const expr::Operand& otherwise) {
        return lengths ? Where(lengths > time, value, otherwise) : value;
      };
      outputs[static_cast<std::size_t>(time)] = if_running(next.front(), 0).unsqueeze({0, 1});
      for (std::size_t i = 0; i < states.size(); ++i) states[i] = if_running(next[i], states[i]);
    }
    directions.front().push_back(s.b.concat(outputs));
    for (std::size_t i = 0; i < states.size(); ++i)
      directions[i + 1].push_back(states[i].unsqueeze({0}));
  }
  Values results;
  for (const Values& parts : directions)
    results.push_back(s.b.cast(s.b.concat(parts, results.empty() ? 1 : 0), s.dtype()));
  results.resize(s.node.outputs().size());
  return results;
}

}  // namespace onnx_fix::passes::lowerings
