#pragma once

#include <set>

#include "interop/import/deepspeed/universal_info.h"
#include "tactus/pretrained/whole_weights.h"

namespace tactus::detail {

/// Finds how model parallelism split a tensor: by what the files say of it, or else by the shape
/// that the model has for it.
class SplitRules {
 public:
  /// `root` is the first rank's model file, and must outlive this object and its Joiners. `whole`
  /// may be empty.
  SplitRules(const Pickled& root, WholeWeights whole);

  /// A tied weight has several `names`. Throws Malformed if its split is unknown.
  Joiner joiner_of(const std::vector<std::string>& names, const Parts& parts) const;

 private:
  Joiner inferred_joiner(const std::string& name, const Parts& parts) const;

  const Pickled* module_;
  UniversalInfo info_;
  std::set<std::string_view> buffers_;
  WholeWeights whole_;
};

}  // namespace tactus::detail
