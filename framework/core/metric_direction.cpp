#include "core/metric_direction.h"

#include <algorithm>
#include <cctype>

#include "core/strings.h"

namespace tactus::detail {

bool lower_is_better(std::string_view metric) {
  std::string name = to_lower(metric);
  if (matches_any({"f1/*", "*_f1/*", "*precision/*", "*recall/*", "auroc/*", "accuracy/*",
                   "pearson/*", "spearman/*"},
                  name)) {
    return false;
  }
  if (matches_any({"*loss*", "*error*", "*perplexity*", "*bits_per_*"}, name)) return true;
  // These are short enough to turn up inside other words.
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, ' ');
  return std::ranges::any_of(split_at_spaces(name), [](const std::string& word) {
    return word == "mse" || word == "rmse" || word == "mae";
  });
}

}  // namespace tactus::detail
