# Writes a C++ function that lists text files. onnx_fix_embed in Targets.cmake runs it:
# cmake -DPATTERN=docs/rules/*.md -DFUNCTION=rule_pages -DOUTPUT=rule_pages.cpp -P Embed.cmake
file(GLOB files "${PATTERN}")
set(entries "")
foreach(file IN LISTS files)
  cmake_path(GET file STEM name)
  file(READ "${file}" text)
  string(APPEND entries "    {\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"lib/platform/embedded_file.h\"
namespace onnx_fix {
const EmbeddedFile* ${FUNCTION}() {
  static const EmbeddedFile files[] = {
${entries}    {nullptr, nullptr}};
  return files;
}
}
")
