#include <sys/xattr.h>

#include <array>
#include <cstdint>
#include <string>

#include "tests/io/models.h"

namespace onnx_fix::testing {
namespace {

constexpr const char* access_list = "system.posix_acl_access";

/// As Linux stores it: the owner and user 1234 may read and write, and nobody else.
std::string list_for_one_user() {
  constexpr std::uint32_t no_id = UINT32_MAX;
  constexpr std::uint32_t read_write = 6U << 16U;
  // After the version, a pair of words each for the owner, the user, the group, the mask and
  // others.
  constexpr std::array<std::uint32_t, 11> words{2,     read_write | 0x01U,
                                                no_id, read_write | 0x02U,
                                                1234,  0x04,
                                                no_id, read_write | 0x10U,
                                                no_id, 0x20,
                                                no_id};
  return {reinterpret_cast<const char*>(words.data()), sizeof words};
}

void set_attribute_or_skip(const std::string& path, const char* name, const std::string& value) {
  if (setxattr(path.c_str(), name, value.data(), value.size(), 0) != 0) {
    SKIP("this file system does not store " << name);
  }
}

std::string attribute_of(const std::string& path, const char* name) {
  std::string value(256, '\0');
  const ssize_t size = getxattr(path.c_str(), name, value.data(), value.size());
  return size < 0 ? "" : value.substr(0, static_cast<std::size_t>(size));
}

void repair_in_place(const std::string& path) {
  const std::string before = read_file(path);
  io::ModelFile file(path);
  edit_model(file);
  file.save(path, true);
  REQUIRE((read_file(path) != before));
}

}  // namespace

TEST_CASE("in place, the access control list and the extended attributes stay") {
  const TempDir dir;
  const std::string path = dir.write("m.onnx", inline_model(weights(64)));
  set_attribute_or_skip(path, "user.origin", "run 7");
  set_attribute_or_skip(path, access_list, list_for_one_user());

  repair_in_place(path);

  CHECK(attribute_of(path, "user.origin") == "run 7");
  CHECK((attribute_of(path, access_list) == list_for_one_user()));
}

TEST_CASE("in place, a file without an access control list does not get its folder's") {
  const TempDir dir;
  const std::string path = dir.write("m.onnx", inline_model(weights(64)));
  set_attribute_or_skip(dir.path(), "system.posix_acl_default", list_for_one_user());

  repair_in_place(path);

  CHECK(attribute_of(path, access_list).empty());
}

}  // namespace onnx_fix::testing
