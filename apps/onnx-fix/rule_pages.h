#pragma once

// The generated file that defines this is rebuilt whenever a page changes, so it includes little.

namespace onnx_fix::cli {

struct RulePage {
  const char* name;
  const char* text;
};

/// The files of docs/rules, up to an entry without a name. embed_pages.cmake writes them out.
const RulePage* rule_pages();

}  // namespace onnx_fix::cli
