#pragma once

#include <string>
#include <vector>

#include "lib/legalize/profile_file.h"
#include "lib/legalize/toml_entry.h"

// The limits of a profile's file, and the lists of names that they share with its other keys.

namespace onnx_fix {

class LimitReader {
 public:
  /// Looking up a schema builds it, so the names in a built-in profile are checked by a test
  /// instead. `own_operators` may still grow.
  LimitReader(const ProfileVocabulary& vocabulary, const std::vector<std::string>& own_operators,
              bool checks_names)
      : vocabulary_(vocabulary), own_operators_(own_operators), checks_names_(checks_names) {}

  [[nodiscard]] Limit read(const TomlEntry& entry) const;
  [[nodiscard]] std::vector<std::string> operators_in(const TomlEntry& list) const;
  /// Fails, at `entry`, for a name that is no operator.
  void require_operator(const TomlEntry& entry, const std::string& op) const;

 private:
  using NamesIn = std::vector<std::string_view> (*)(const Schema&);

  void read_conditions(const TomlEntry& entry, Limit& limit) const;
  void read_operands(const TomlEntry& operands, Limit& limit) const;
  void require_defined(const TomlEntry& entry, const std::string& name, const Limit& limit,
                       NamesIn names_in) const;

  const ProfileVocabulary& vocabulary_;
  const std::vector<std::string>& own_operators_;
  bool checks_names_;
};

std::vector<DType> types_in(const TomlEntry& list);
/// ONNX's own domains share no name, so their operators are known by the name alone.
std::string without_own_domain(const std::string& op);

}  // namespace onnx_fix
