#include "tasks/model_files/stored_head.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <format>
#include <set>

#include "core/strings.h"
#include "tactus/core/errors.h"
#include "tactus/core/log.h"
#include "text/labels/class_matching.h"
#include "weights/lazy_tensor.h"

namespace tactus::tasks {
namespace {

// For classes whose names do not meet.
void check_order_may_count(const std::vector<std::string>& theirs, bool are_ours_unnamed,
                           const Config& config, const HeadWeights& head) {
  if (config.is_loaded_over) return;
  const std::string fact =
      std::format("{} has the classes {}, and the model {}", config.from.to_string(),
                  detail::brief_list(theirs), detail::brief_list(head.labels));
  if (head.matches_by_order || are_ours_unnamed || detail::are_unnamed(theirs)) {
    log::info("{}; they are matched by their order", fact);
    return;
  }
  throw InputError(std::format(
      "{}; set {}model.match_classes = \"order\" if those are the same in that order", fact,
      config.is_for_prediction ? "" : "model.new_head = true to learn other classes, or "));
}

}  // namespace

void fit_stored_head(TensorMap& stored, const detail::ModelDescription& description,
                     const Config& config, const HeadWeights& head) {
  const auto is_of_head = [&](const auto& entry) {
    return entry.first.starts_with(head.classifier + ".");
  };
  if (head.is_new) std::erase_if(stored, is_of_head);
  const std::vector<std::string>& ours = head.labels;
  std::vector<at::Tensor*> weights;
  for (auto& entry : stored) {
    if (is_of_head(entry) && entry.second.dim() > 0 && entry.second.size(0) == std::ssize(ours)) {
      weights.push_back(&entry.second);
    }
  }
  // One output is for the second of two classes, unless it is a regressor's.
  const bool is_binary = ours.size() == 1 && head.problem_type != "regression";
  const std::vector<std::string> theirs =
      is_binary ? description.binary_classes() : description.labels();
  if (weights.empty() || theirs.size() != std::max<std::size_t>(ours.size(), 2) ||
      (ours.size() < 2 && !is_binary) || theirs == ours) {
    return;
  }

  const std::vector<std::int64_t> rows = detail::places_by_name(ours, theirs);
  if (const std::set met(rows.begin(), rows.end()); met.contains(-1) || met.size() < rows.size()) {
    const bool are_ours_unnamed =
        is_binary ? detail::are_unnamed({"0", ours[0]}) : detail::are_unnamed(ours);
    check_order_may_count(theirs, are_ours_unnamed, config, head);
    return;
  }
  for (at::Tensor* const weight : weights) {
    if (!is_binary) *weight = detail::materialized(*weight).index_select(0, at::tensor(rows));
    if (is_binary && rows[0] == 0) *weight = -detail::materialized(*weight);
  }
}

}  // namespace tactus::tasks
