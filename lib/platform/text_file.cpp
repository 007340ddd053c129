#include "lib/platform/text_file.h"

#include <fmt/format.h>

#include <filesystem>
#include <fstream>

#include "lib/platform/error.h"
#include "lib/platform/file.h"
#include "lib/platform/temporary.h"

namespace onnx_fix::platform {

std::string read_text_file(const std::string& path) {
  namespace fs = std::filesystem;
  constexpr std::size_t size_limit = 1U << 20U;
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (error) throw Error(fmt::format("{}: cannot be read: {}.", path, error.message()));
  if (fs::is_directory(status)) throw Error(fmt::format("{}: is a folder. Name the file.", path));
  std::ifstream file(path, std::ios::binary);
  if (!file) throw Error(fmt::format("{}: cannot be read. Check its permissions.", path));
  std::string text;
  for (char c = 0; text.size() <= size_limit && file.get(c);) text += c;
  if (text.size() > size_limit) {
    throw Error(fmt::format("{}: is over 1 MiB, too large for a configuration file.", path));
  }
  if (text.find('\0') != std::string::npos) {
    throw Error(fmt::format("{}: is UTF-16 or not text. Save it as UTF-8.", path));
  }
  return text;
}

void write_file(const std::string& path, std::string_view bytes) {
  Temporaries temporaries;
  const std::string staged = temporaries.new_name(folder_of(path));
  constexpr unsigned read_and_write = 0666;
  OutputFile file(staged, path, read_and_write);
  file.write(bytes);
  file.finish(/*sync=*/false);
  rename_over(staged, path);
}

}  // namespace onnx_fix::platform
