#include "lib/report/loss.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "lib/report/phrases.h"

namespace onnx_fix::report {

std::vector<const Layer*> worst_layers(const std::vector<Layer>& layers) {
  std::vector<const Layer*> chosen;
  for (const Layer& layer : layers) {
    if (layer.is_broken || std::isfinite(layer.own_snr_db)) chosen.push_back(&layer);
  }
  std::ranges::stable_sort(chosen, {}, [](const Layer* layer) {
    if (layer->is_broken) return std::pair(-HUGE_VAL, 0.0);
    return std::pair(layer->output_snr_db.value_or(HUGE_VAL), layer->own_snr_db);
  });
  return chosen;
}

std::string output_decibel_text(const Layer& layer) {
  return layer.output_snr_db ? decibel_text(*layer.output_snr_db) : "";
}

std::string decibel_text(double snr_db) {
  if (std::isfinite(snr_db)) return fmt::format("{:.1f} dB", snr_db + 0.0);
  return snr_db > 0 ? "exact" : "lost";
}

std::string_view layer_verdict(const Layer& layer) {
  if (layer.is_broken) return "broken";
  return std::isfinite(layer.own_snr_db) ? "rounding" : "exact";
}

std::string layer_place(const Layer& layer) {
  return fmt::format("{} \"{}\"{}{}", layer.op, layer.node,
                     layer.module_path.empty() ? "" : " in " + layer.module_path,
                     layer.source ? fmt::format(" ({})", place_of(*layer.source)) : "");
}

LayerList layers_to_list(const std::vector<Layer>& layers, bool lists_all) {
  LayerList list{.heading = "Every layer"};
  if (lists_all) {
    for (const Layer& layer : layers) list.layers.push_back(&layer);
    return list;
  }
  list.layers = worst_layers(layers);
  const auto broken = static_cast<std::size_t>(std::ranges::count(layers, true, &Layer::is_broken));
  constexpr std::size_t few = 5;
  constexpr std::size_t most_listed = 10;
  // Beside a broken layer, rounding in float32 is of no interest.
  constexpr double negligible_db = 60;
  std::erase_if(list.layers, [&](const Layer* layer) {
    return broken > 0 && !layer->is_broken && layer->own_snr_db > negligible_db;
  });
  list.layers.resize(std::min({list.layers.size(), broken + few, most_listed}));
  list.heading =
      broken == 0 ? fmt::format("No layer of {} is broken. These lose most", layers.size())
                  : fmt::format("Broken layers: {} of {}. These lose most", broken, layers.size());
  return list;
}

std::vector<std::string> loss_chart(const std::vector<Layer>& layers) {
  constexpr std::size_t widest = 60;
  constexpr double best_shown = 100;
  constexpr double worst_shown = -10;
  const std::size_t width = std::min(layers.size(), widest);
  std::vector<double> columns(width, best_shown);
  std::string marks(width, ' ');
  for (std::size_t i = 0; i < layers.size(); ++i) {
    const std::size_t column = i * width / layers.size();
    const double snr = std::isnan(layers[i].snr_db) ? worst_shown : layers[i].snr_db;
    columns[column] = std::clamp(snr, worst_shown, columns[column]);
    if (layers[i].is_broken) marks[column] = '^';
  }
  constexpr std::size_t narrowest = 4;
  if (width < narrowest || std::ranges::min(columns) == best_shown) return {};
  const double top = 10 * std::floor(std::ranges::min(columns) / 10) + 0.0;  // never -0
  const double bottom = 10 * (std::floor(std::ranges::max(columns) / 10) + 1);

  constexpr std::array blocks{" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  constexpr int rows = 4;
  constexpr int steps = 8;
  std::vector<std::string> lines{"Noise from the inputs to the outputs, as SNR (taller is worse)"};
  for (int row = rows - 1; row >= 0; --row) {
    std::string& line = lines.emplace_back(row == rows - 1 || row == 0
                                               ? fmt::format("{:4} dB │", row == 0 ? bottom : top)
                                               : "        │");
    for (const double snr : columns) {
      const auto height =
          static_cast<int>(std::ceil((bottom - snr) / (bottom - top) * rows * steps));
      line += blocks.at(static_cast<std::size_t>(std::clamp(height - (row * steps), 0, steps)));
    }
    line.erase(line.find_last_not_of(' ') + 1);
  }
  marks.erase(marks.find_last_not_of(' ') + 1);
  if (!marks.empty()) lines.push_back(" broken  " + marks);
  return lines;
}

}  // namespace onnx_fix::report
