# cmake -DFOLDER=docs/rules -DOUTPUT=rule_pages.cpp -P embed_pages.cmake
file(GLOB pages "${FOLDER}/*.md")
set(entries "")
foreach(page IN LISTS pages)
  cmake_path(GET page STEM name)
  file(READ "${page}" text)
  string(APPEND entries "    {\"${name}\", R\"rule_page(${text})rule_page\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"apps/onnx-fix/rule_pages.h\"

const onnx_fix::cli::RulePage* onnx_fix::cli::rule_pages() {
  static const RulePage pages[] = {
${entries}    {nullptr, nullptr}};
  return pages;
}
")
