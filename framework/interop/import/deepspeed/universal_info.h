#pragma once

#include <map>
#include <string>

#include "formats/pickled.h"
#include "interop/import/deepspeed/tensor_parts.h"
#include "interop/import/python_pattern.h"

namespace tactus::detail {

/// DeepSpeed's "universal_checkpoint_info", in which AutoTP and Megatron-DeepSpeed record how they
/// split each parameter. What cannot be followed throws Malformed.
class UniversalInfo {
 public:
  /// `root` is a model file, which may have no such key. It must outlive this object and its
  /// Joiners.
  explicit UniversalInfo(const Pickled& root);

  /// Whether it lists any parameter. DeepSpeed then takes the rest as cut along dimension 0.
  bool lists_any() const { return !rules_.empty(); }
  /// Empty if it does not list that name.
  Joiner joiner_of(const std::string& name) const;

 private:
  struct Rule {
    PythonPattern pattern;
    std::string_view source;
    /// What is recorded with the pattern.
    const Pickled* details;
  };

  void add(std::string_view kind, const Pickled& pattern, const Pickled& details);
  const Rule* find(std::string_view kind, const std::string& name) const;
  Joiner listed_joiner(const std::string& name) const;

  const Pickled* info_;
  bool is_from_autotp_;
  /// By the key that lists them.
  std::map<std::string_view, std::vector<Rule>> rules_;
};

}  // namespace tactus::detail
