#include "lib/data/zip.h"

#define ZLIB_CONST
#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

#include "lib/platform/error.h"

// The offsets are those of PKWARE's APPNOTE.TXT, section 4.3.

namespace onnx_fix::verify {
namespace {

using namespace std::string_view_literals;

[[noreturn]] void refuse_damaged_zip() {
  throw Error("the archive is truncated or damaged. Save it again");
}

std::string_view zip_slice(std::string_view bytes, std::uint64_t offset, std::uint64_t length) {
  if (offset > bytes.size() || length > bytes.size() - offset) refuse_damaged_zip();
  return bytes.substr(offset, length);
}

std::uint64_t zip_number(std::string_view bytes, std::uint64_t offset, std::size_t width) {
  std::uint64_t number = 0;
  std::memcpy(&number, zip_slice(bytes, offset, width).data(), width);
  return number;
}

/// The bytes from a record on, which must start with its signature.
std::string_view zip_record(std::string_view bytes, std::uint64_t offset,
                            std::string_view signature) {
  if (zip_slice(bytes, offset, signature.size()) != signature) refuse_damaged_zip();
  return bytes.substr(offset);
}

const Bytef* as_zlib_bytes(std::string_view bytes) {
  return reinterpret_cast<const Bytef*>(bytes.data());
}

/// Grows with what the stream really holds, so that a false size allocates nothing.
std::string inflated(std::string_view packed, std::uint64_t size) {
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  std::string bytes;
  std::array<Bytef, 1U << 16U> buffer{};
  int status = Z_OK;
  while (status == Z_OK && bytes.size() <= size) {
    const auto offered = static_cast<uInt>(std::min(packed.size(), buffer.size()));
    stream.next_in = as_zlib_bytes(packed);
    stream.avail_in = offered;
    stream.next_out = buffer.data();
    stream.avail_out = buffer.size();
    status = inflate(&stream, Z_NO_FLUSH);
    packed.remove_prefix(offered - stream.avail_in);
    bytes.append(buffer.begin(), buffer.end() - stream.avail_out);
  }
  inflateEnd(&stream);
  if (status != Z_STREAM_END) refuse_damaged_zip();
  return bytes;
}

struct ZipEntry {
  std::uint64_t size = 0;
  std::uint64_t packed_size = 0;
  std::uint64_t offset = 0;
};

/// A field that is all ones stands for the next number in the ZIP64 block.
void widen_to_zip64(ZipEntry& entry, std::string_view extras) {
  while (extras.size() >= 4) {
    const std::string_view block = zip_slice(extras, 4, zip_number(extras, 2, 2));
    if (zip_number(extras, 0, 2) == 1) {
      std::uint64_t next = 0;
      for (std::uint64_t* field : {&entry.size, &entry.packed_size, &entry.offset}) {
        if (*field == 0xffffffff) *field = zip_number(block, 8 * next++, 8);
      }
    }
    extras.remove_prefix(4 + block.size());
  }
}

/// Reads the member that the directory lists first, and steps past its entry.
ZipMember next_zip_member(std::string_view archive, std::string_view& directory) {
  const std::string_view header = zip_record(directory, 0, "PK\1\2"sv);
  const std::string_view name = zip_slice(header, 46, zip_number(header, 28, 2));
  const std::string_view extras = zip_slice(header, 46 + name.size(), zip_number(header, 30, 2));
  const std::uint64_t length = 46 + name.size() + extras.size() + zip_number(header, 32, 2);
  directory.remove_prefix(zip_slice(header, 0, length).size());

  ZipEntry entry{.size = zip_number(header, 24, 4),
                 .packed_size = zip_number(header, 20, 4),
                 .offset = zip_number(header, 42, 4)};
  widen_to_zip64(entry, extras);
  const std::string_view local = zip_record(archive, entry.offset, "PK\3\4"sv);
  const std::uint64_t start = 30 + zip_number(local, 26, 2) + zip_number(local, 28, 2);
  const std::string_view packed = zip_slice(local, start, entry.packed_size);

  const std::uint64_t method = zip_number(header, 10, 2);
  if (method != 0 && method != Z_DEFLATED) {
    throw Error(fmt::format("{} is not compressed as numpy.savez_compressed does it", name));
  }
  std::string bytes = method == 0 ? std::string(packed) : inflated(packed, entry.size);
  if (bytes.size() != entry.size ||
      crc32_z(0, as_zlib_bytes(bytes), bytes.size()) != zip_number(header, 16, 4)) {
    refuse_damaged_zip();
  }
  return {.name = std::string(name), .bytes = std::move(bytes)};
}

}  // namespace

std::vector<ZipMember> read_zip(std::string_view archive) {
  const std::size_t end = archive.rfind("PK\5\6"sv);
  if (end == std::string_view::npos) refuse_damaged_zip();
  std::uint64_t length = zip_number(archive, end + 12, 4);
  std::uint64_t offset = zip_number(archive, end + 16, 4);
  if (end >= 20 && archive.substr(end - 20).starts_with("PK\6\7"sv)) {
    const std::string_view end64 =
        zip_record(archive, zip_number(archive, end - 12, 8), "PK\6\6"sv);
    length = zip_number(end64, 40, 8);
    offset = zip_number(end64, 48, 8);
  }
  std::vector<ZipMember> members;
  for (std::string_view directory = zip_slice(archive, offset, length); !directory.empty();) {
    members.push_back(next_zip_member(archive, directory));
  }
  return members;
}

}  // namespace onnx_fix::verify
