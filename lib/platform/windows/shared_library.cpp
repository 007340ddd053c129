#include "lib/platform/shared_library.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>
#include <system_error>

#include "lib/platform/windows/system.h"

namespace onnx_fix::platform {

void* load_function(const std::string& library, const char* name) {
  std::wstring file = to_wide(library);
  std::ranges::replace(file, L'/', L'\\');
  // Neither way looks in the working folder, which may hold anybody's files.
  const DWORD own_folder = has_root(library) ? LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR : 0;
  HMODULE module =
      ::LoadLibraryExW(file.c_str(), nullptr, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | own_folder);
  FARPROC function = module == nullptr ? nullptr : ::GetProcAddress(module, name);
  if (function != nullptr) return reinterpret_cast<void*>(function);
  const auto cause = static_cast<int>(::GetLastError());
  if (cause == ERROR_MOD_NOT_FOUND && has_root(library) && file_status(library))
    throw std::runtime_error("it needs a DLL that is missing, such as the Visual C++ runtime");
  throw std::runtime_error(std::system_category().message(cause));
}

std::vector<std::string> library_names(std::string_view stem) {
  return {fmt::format("{}.dll", stem)};
}

bool is_library_file(std::string_view file_name, std::string_view stem) {
  return file_name == library_names(stem).front();
}

}  // namespace onnx_fix::platform
