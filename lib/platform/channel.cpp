#include <cstring>

#include "lib/platform/child_process.h"

namespace onnx_fix::platform {

void Channel::send(std::string_view message) const {
  const std::uint64_t length = message.size();
  std::string packet(sizeof length, '\0');
  std::memcpy(packet.data(), &length, sizeof length);
  packet += message;
  for (std::string_view rest = packet; !rest.empty();) {
    const std::size_t count = write_some(rest);
    if (count == 0) return;
    rest.remove_prefix(count);
  }
}

bool Channel::read_all(std::span<char> into) const {
  while (!into.empty()) {
    const std::size_t count = read_some(into);
    if (count == 0) return false;
    into = into.subspan(count);
  }
  return true;
}

std::optional<std::string> Channel::receive() const {
  std::uint64_t length = 0;
  if (!read_all({reinterpret_cast<char*>(&length), sizeof length})) return {};
  std::string message(length, '\0');
  if (!read_all(message)) return {};
  return message;
}

}  // namespace onnx_fix::platform
