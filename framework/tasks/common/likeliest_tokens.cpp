#include "tasks/common/likeliest_tokens.h"

#include <ATen/ATen.h>

#include <format>

#include "core/printable.h"

namespace tactus::tasks {

Prediction likeliest_tokens(const at::Tensor& logits, const Tokenizer& tokenizer,
                            std::int64_t top) {
  const auto [probabilities, ids] = logits.softmax(0).topk(std::min(top, logits.size(0)));
  Prediction result;
  for (std::int64_t rank = 0; rank < ids.size(0); ++rank) {
    const auto id = static_cast<TokenId>(ids.accessor<std::int64_t, 1>()[rank]);
    const float probability = probabilities.accessor<float, 1>()[rank];
    const std::string token = tokenizer.decode({&id, 1});
    result.text += std::format(R"({}"{}" {:.1f}%)", rank == 0 ? "" : ", ",
                               detail::on_one_line(token), 100 * probability);
    result.json.push_back({{"token", token},
                           {"id", id},
                           {"probability", probability},
                           {"logit", logits.accessor<float, 1>()[id]}});
  }
  return result;
}

}  // namespace tactus::tasks
