#include "lib/platform/posix/extended_attributes.h"

#ifdef __linux__
#include <linux/limits.h>
#include <sys/xattr.h>
#elif defined(__APPLE__)
#include <copyfile.h>
#include <fcntl.h>
#include <unistd.h>
#endif

#include <cerrno>
#include <cstddef>
#include <string_view>

namespace onnx_fix::platform {

#ifdef __linux__

namespace {

constexpr const char* access_list = "system.posix_acl_access";

bool copy_attribute(const std::string& from, int to, const char* name) {
  std::string value(XATTR_SIZE_MAX, '\0');
  const ssize_t size = ::getxattr(from.c_str(), name, value.data(), value.size());
  return size >= 0 && ::fsetxattr(to, name, value.data(), static_cast<std::size_t>(size), 0) == 0;
}

/// These attributes certify the old content or grant it privileges, so they are not copied.
bool is_bound_to_content(std::string_view name) {
  return name == "security.capability" || name == "security.ima" || name == "security.evm";
}

}  // namespace

bool copy_extended_attributes(const std::string& from, int to) {
  std::string names(XATTR_LIST_MAX, '\0');
  const ssize_t size = ::listxattr(from.c_str(), names.data(), names.size());
  if (size < 0 && errno != ENOTSUP) return false;
  bool has_access_list = false;
  for (std::size_t at = 0; static_cast<ssize_t>(at) < size; at = names.find('\0', at) + 1) {
    const char* const name = &names[at];
    const std::string_view text(name);
    if (text == access_list) {
      has_access_list = true;
    } else if (!is_bound_to_content(text)) {
      // Only the system's own attributes, such as an NFS list, decide who has access.
      if (!copy_attribute(from, to, name) && text.starts_with("system.")) return false;
    }
  }
  // The access control list is set last, since it may take away the right to set the others.
  if (has_access_list) return copy_attribute(from, to, access_list);
  // A new file has its folder's default list, which the old one did not have.
  return ::fremovexattr(to, access_list) == 0 || errno == ENODATA || errno == ENOTSUP;
}

#elif defined(__APPLE__)

bool copy_extended_attributes(const std::string& from, int to) {
  const int source = ::open(from.c_str(), O_RDONLY | O_CLOEXEC);
  if (source < 0) return false;
  ::fcopyfile(source, to, nullptr, COPYFILE_XATTR);
  const bool has_list = ::fcopyfile(source, to, nullptr, COPYFILE_ACL) == 0 || errno == ENOTSUP;
  ::close(source);
  return has_list;
}

#else

bool copy_extended_attributes(const std::string& /*from*/, int /*to*/) { return true; }

#endif

}  // namespace onnx_fix::platform
