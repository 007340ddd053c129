#include "lib/data/npy.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstring>

#include "lib/platform/error.h"

namespace onnx_fix::verify {
namespace {

[[noreturn]] void refuse_damaged_npy() { throw Error("it is not an array as NumPy saves one"); }

/// The header is a Python dict, as in {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
std::string_view npy_field(std::string_view header, std::string_view opening, char closing) {
  const std::size_t key = header.find(opening);
  if (key == std::string_view::npos) refuse_damaged_npy();
  header.remove_prefix(key + opening.size());
  return header.substr(0, header.find(closing));
}

/// Takes a number off the front of the text.
std::int64_t take_npy_number(std::string_view& text) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || number < 0) refuse_damaged_npy();
  text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  text.remove_prefix(std::min(text.find_first_not_of(", "), text.size()));
  return number;
}

DType npy_dtype(char kind, std::size_t width, DType opaque_as) {
  if (kind == 'U' || kind == 'S') return DType::string;
  const bool is_opaque = kind == 'V' || (kind == 'f' && width == 1);
  if (is_opaque && static_cast<std::size_t>(bit_width(opaque_as)) == 8 * width) return opaque_as;
  if (kind == 'b' && width == 1) return DType::boolean;
  const std::string_view family = kind == 'f'   ? "float"
                                  : kind == 'i' ? "int"
                                  : kind == 'u' ? "uint"
                                  : kind == 'c' ? "complex"
                                                : "";
  const auto dtype = parse_dtype(fmt::format("{}{}", family, 8 * width));
  if (!dtype) throw Error(fmt::format("its type, {}{}, is not an ONNX type", kind, width));
  return *dtype;
}

std::string in_row_major_order(const std::string& bytes, const Ints& dims, std::size_t width) {
  std::string ordered(bytes.size(), '\0');
  for (std::size_t from = 0; from * width < bytes.size(); ++from) {
    std::size_t to = 0;
    std::size_t rest = from;
    for (const std::int64_t dim : dims) {
      const auto size = static_cast<std::size_t>(dim);
      to = to * size + rest % size;
      rest /= size;
    }
    std::memcpy(&ordered[to * width], &bytes[from * width], width);
  }
  return ordered;
}

std::string utf8_from_utf32(std::string_view units) {
  std::string text;
  for (std::size_t at = 0; at < units.size(); at += 4) {
    std::uint32_t c = 0;
    std::memcpy(&c, &units[at], 4);
    const unsigned more = c < 0x80 ? 0 : c < 0x800 ? 1 : c < 0x10000 ? 2 : 3;
    text += static_cast<char>((more == 0 ? 0 : 0xff80U >> more) | (c >> (6 * more)));
    for (unsigned i = more; i-- > 0;) text += static_cast<char>(0x80U | ((c >> (6 * i)) & 0x3fU));
  }
  return text;
}

/// NumPy pads each string with zeros to one width.
void split_npy_strings(Array& array, std::size_t width, bool is_unicode) {
  for (std::size_t at = 0; at < array.bytes.size(); at += width) {
    const std::string_view cell = std::string_view(array.bytes).substr(at, width);
    std::string text = is_unicode ? utf8_from_utf32(cell) : std::string(cell);
    text.erase(text.find_last_not_of('\0') + 1);
    array.strings.push_back(std::move(text));
  }
  array.bytes.clear();
}

}  // namespace

Array read_npy(std::string_view file, DType opaque_as) {
  if (!file.starts_with("\x93NUMPY") || file.size() < 12) refuse_damaged_npy();
  const std::size_t length_bytes = file[6] == 1 ? 2 : 4;
  std::size_t length = 0;
  std::memcpy(&length, &file[8], length_bytes);
  file.remove_prefix(8 + length_bytes);
  if (length > file.size()) refuse_damaged_npy();
  const std::string_view header = file.substr(0, length);

  const std::string_view type = npy_field(header, "'descr': '", '\'');
  if (type == "|O") throw Error("it holds pickled Python objects. Save a plain NumPy array");
  if (type.size() < 3 || type.size() > 9) refuse_damaged_npy();
  const char kind = type[1];
  std::string_view digits = type.substr(2);
  const auto width = static_cast<std::size_t>(take_npy_number(digits)) * (kind == 'U' ? 4 : 1);

  Array array{.dtype = npy_dtype(kind, width, opaque_as),
              .bytes = std::string(file.substr(length))};
  for (std::string_view shape = npy_field(header, "'shape': (", ')'); !shape.empty();) {
    array.dims.push_back(take_npy_number(shape));
  }
  if (width == 0 || array.bytes.size() % width != 0 ||
      byte_size(DType::uint8, array.dims) != array.bytes.size() / width) {
    refuse_damaged_npy();
  }
  if (type.front() == '>') {
    const std::size_t unit = kind == 'U' ? 4 : kind == 'c' ? width / 2 : width;
    const auto step = static_cast<std::ptrdiff_t>(unit);
    for (auto at = array.bytes.begin(); at != array.bytes.end(); at += step) {
      std::reverse(at, at + step);
    }
  }
  if (npy_field(header, "'fortran_order': ", ',') == "True") {
    array.bytes = in_row_major_order(array.bytes, array.dims, width);
  }
  if (array.dtype == DType::string) split_npy_strings(array, width, kind == 'U');
  return array;
}

}  // namespace onnx_fix::verify
