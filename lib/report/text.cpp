#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "lib/report/coverage.h"
#include "lib/report/escape.h"
#include "lib/report/folding.h"
#include "lib/report/formats.h"
#include "lib/report/loss.h"
#include "lib/report/phrases.h"

namespace onnx_fix::report {
namespace {

/// The terminal's own codes.
enum class Ink : std::uint8_t { bold = 1, dim = 2, red = 31, green = 32, yellow = 33, cyan = 36 };

std::string paint(std::string_view text, Ink ink, const Style& style) {
  if (!style.color) return printable(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(ink), printable(text));
}

/// GitHub's runner takes a line for a command if it starts with `::`, even after spaces.
std::string without_leading_commands(std::string text) {
  for (std::size_t line = 0; line < text.size(); line = text.find('\n', line) + 1) {
    const auto start = text.find_first_not_of(' ', line);
    if (start == std::string::npos) break;
    if (text.compare(start, 2, "::") == 0) text.replace(start, 1, "\\x3a");
  }
  return text;
}

std::string in_one_line(const Entry& entry) {
  std::vector<std::string> places;
  if (!entry.module_path.empty()) places.push_back("in " + entry.module_path);
  for (const SourceLine& line : entry.lines) {
    places.push_back((&line == &entry.lines.front() ? "at " : "called from ") + place_of(line));
  }
  std::string text = entry.statement;
  if (!places.empty()) text += fmt::format(" ({})", fmt::join(places, ", "));
  return entry.hint.empty() ? text : fmt::format("{}. Hint: {}", text, entry.hint);
}

class TextWriter {
 public:
  TextWriter(const FileReport& file, const Report& report, const Style& style)
      : file_(file), report_(report), style_(style) {}

  std::string write() && {
    const bool shows_diff = report_.mode == Mode::diff;
    for (const Entry& entry : entries_of(file_, report_, style_.detail, shows_diff)) {
      write_headline(entry);
      if (has_details()) write_details(entry);
      if (shows_diff && entry.finding->fixed) write_diff(*entry.finding);
    }
    if (style_.detail != Style::Detail::errors_only) write_remarks();
    if (out_.empty() || !style_.is_for_terminal) return std::move(out_);
    return fmt::format("{}\n{}\n", paint(file_.path, Ink::bold, style_), out_);
  }

 private:
  /// Without details on lines of their own, the place and the hint join the headline.
  [[nodiscard]] bool has_details() const {
    return style_.is_for_terminal || style_.detail == Style::Detail::full;
  }

  void write_headline(const Entry& entry) {
    const Finding& finding = *entry.finding;
    const Ink ink = is_fixed_on_disk(finding, report_.mode) ? Ink::green
                    : finding.severity == Severity::error   ? Ink::red
                    : finding.severity == Severity::warning ? Ink::yellow
                                                            : Ink::cyan;
    const std::string text = has_details() ? entry.statement : in_one_line(entry);
    start_line(fmt::format("{}: {} {}", paint(verdict(finding, report_.mode), ink, style_),
                           printable(text),
                           paint(fmt::format("[{}]", finding.rule), Ink::dim, style_)));
  }

  void write_details(const Entry& entry) {
    if (!entry.module_path.empty()) add_detail("in " + printable(entry.module_path));
    for (const SourceLine& line : entry.lines) {
      add_detail(fmt::format("{}{}{}{}", &line == &entry.lines.front() ? "" : "called from ",
                             paint(place_of(line), Ink::cyan, style_),
                             line.code.empty() ? "" : "  ", printable(line.code)));
    }
    if (!entry.is_count) {
      const std::string_view evidence = in_words(entry.finding->evidence);
      add_detail(paint(fmt::format("evidence: {}", evidence), Ink::dim, style_));
    }
    if (!entry.hint.empty()) {
      add_detail(fmt::format("{} {}", paint("hint:", Ink::bold, style_), printable(entry.hint)));
    }
  }

  void write_diff(const Finding& finding) {
    for (const NodeText& node : finding.removed) {
      out_ += paint("- " + listing(node), Ink::red, style_) + "\n";
    }
    for (const NodeText& node : finding.added) {
      out_ += paint("+ " + listing(node), Ink::green, style_) + "\n";
    }
  }

  void write_remarks() {
    for (const std::string& notice : file_.notices) {
      start_line(fmt::format("{}: {}", paint("note", Ink::cyan, style_), printable(notice)));
    }
    if (!file_.verification) return;
    const std::string result = file_.verification->status == Verification::Status::passed
                                   ? paint("verified", Ink::green, style_)
                                   : paint("not verified", Ink::red, style_);
    start_line(fmt::format("{} in {}", result, printable(file_.verification->runtime)));
    for (const std::string& detail : file_.verification->details) add_detail(printable(detail));
    write_layers(file_.verification->layers);
  }

  void write_layers(const std::vector<Layer>& layers) {
    for (const std::string& line : loss_chart(layers)) add_detail(line);
    const LayerList list = layers_to_list(layers, style_.detail == Style::Detail::full);
    if (list.layers.empty()) return;
    add_detail(list.heading + ":");
    const bool has_effects = std::ranges::any_of(
        layers, [](const Layer& layer) { return layer.output_snr_db.has_value(); });
    const auto figures = [&](std::string_view own, std::string_view so_far,
                             std::string_view output) {
      return fmt::format("  {:>9}  {:>9}{}", own, so_far,
                         has_effects ? fmt::format("  {:>9}", output) : "");
    };
    add_detail(paint(figures("by itself", "so far", "at output"), Ink::dim, style_));
    for (const Layer* layer : list.layers) {
      add_detail(fmt::format("{}  {}  {}",
                             figures(decibel_text(layer->own_snr_db), decibel_text(layer->snr_db),
                                     output_decibel_text(*layer)),
                             paint(fmt::format("{:8}", layer_verdict(*layer)),
                                   layer->is_broken ? Ink::red : Ink::dim, style_),
                             printable(layer_place(*layer))));
    }
  }

  void start_line(std::string_view text) {
    out_ += style_.is_for_terminal
                ? fmt::format("  {}\n", text)
                : fmt::format("{}: {}\n", paint(file_.path, Ink::bold, style_), text);
  }

  void add_detail(std::string_view text) {
    out_ += fmt::format("{}{}\n", style_.is_for_terminal ? "    " : "  ", text);
  }

  const FileReport& file_;
  const Report& report_;
  const Style& style_;
  std::string out_;
};

}  // namespace

std::string as_text(const FileReport& file, const Report& report, const Style& style) {
  if (!file.error.empty()) return "";
  return without_leading_commands(TextWriter(file, report, style).write());
}

std::string text_summary(const Report& report, const Style& style) {
  std::string out;
  if (style.detail == Style::Detail::errors_only) return out;
  for (const std::string& line : closing_lines(report)) out += paint(line, Ink::bold, style) + "\n";
  for (const std::string& line : coverage_lines(report)) out += printable(line) + "\n";
  return out;
}

}  // namespace onnx_fix::report
