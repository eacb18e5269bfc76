#include "tasks/causal_lm/logit_edits.h"

#include <ATen/ATen.h>

#include <limits>

#include "ops/gpu.h"

namespace tactus::tasks {

void LogitEdits::apply(const at::Tensor& logits) const {
  constexpr float kRuledOut = -std::numeric_limits<float>::infinity();
  const auto uploaded = [&](const auto& list) {
    return ops::upload(at::tensor(list), logits.device());
  };
  const at::Tensor flat = logits.view(-1);
  if (!biased.empty()) flat.index_add_(0, uploaded(biased), uploaded(biases));
  if (!penalized.empty()) {
    const at::Tensor places = uploaded(penalized);
    const at::Tensor scores = flat.index_select(0, places);
    flat.index_copy_(0, places, at::where(scores < 0, scores * penalty, scores / penalty));
  }
  if (!forced.empty()) {
    logits.index_fill_(0, uploaded(forced_rows), kRuledOut);
    flat.index_fill_(0, uploaded(forced), 0);
  }
  if (!ruled_out.empty()) flat.index_fill_(0, uploaded(ruled_out), kRuledOut);
}

}  // namespace tactus::tasks
