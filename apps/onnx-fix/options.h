#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "lib/compare/settings.h"
#include "lib/rewrite/finding.h"
#include "lib/rewrite/settings.h"

namespace onnx_fix::cli {

enum class Command : std::uint8_t { repair, check, compare, rule, completions };
enum class Format : std::uint8_t { text, json, github, sarif, markdown };
enum class Color : std::uint8_t { automatic, always, never };

/// What the configuration file and the command line ask for.
struct Options {
  Command command = Command::repair;
  std::vector<std::string> arguments;
  /// The first file of `compare`, which is then not among the arguments.
  std::string reference;

  std::string output;
  std::string output_dir;
  bool in_place = false;
  bool diff = false;
  bool strip_source = false;

  Settings settings;

  /// The target as a profile would extend it: a built-in name, or an absolute path.
  std::string target;

  bool verify = false;
  std::string runner;
  /// Its runtimes are filled in once there is work for them.
  verify::VerifySettings verification;
  std::string onnxruntime_library;
  std::string save_profile;
  std::string save_reproducer;

  Severity fail_on = Severity::error;
  Format format = Format::text;
  Color color = Color::automatic;
  bool quiet = false;
  bool verbose = false;
  /// 0 means one a core.
  int jobs = 0;
  bool follow_data_links = false;
  /// What a profile's path is relative to: the configuration file's folder, while that is being
  /// read.
  std::string base_folder;
  /// The file that was read, if any.
  std::string config;
};

}  // namespace onnx_fix::cli
