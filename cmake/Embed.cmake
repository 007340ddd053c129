# Writes a C++ function that lists text files. onnx_fix_embed in Targets.cmake runs it:
# cmake -DPATTERN=docs/rules/*.md -DFUNCTION=rule_pages -DOUTPUT=rule_pages.cpp -P Embed.cmake
file(GLOB files "${PATTERN}")
set(arrays "")
set(entries "")
foreach(file IN LISTS files)
  cmake_path(GET file STEM name)
  # As numbers, since compilers limit the length of a string.
  file(READ "${file}" bytes HEX)
  string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes "${bytes}")
  string(MAKE_C_IDENTIFIER "text_${name}" array)
  string(APPEND arrays "  static const char ${array}[] = {${bytes}0};\n")
  string(APPEND entries "    {\"${name}\", ${array}},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"lib/platform/embedded_file.h\"
namespace onnx_fix {
const EmbeddedFile* ${FUNCTION}() {
${arrays}  static const EmbeddedFile files[] = {
${entries}    {nullptr, nullptr}};
  return files;
}
}
")
