#include "tactus/tasks/masking.h"

#include <ATen/ATen.h>

#include "tactus/nn/pass.h"

namespace tactus::tasks {
namespace {

constexpr double kShareMasked = 0.8;
constexpr double kShareReplaced = 0.1;

// It ends, because the token being replaced is itself an ordinary one.
TokenId random_ordinary_token(RandomKey key, const Tokenizer& tokenizer) {
  for (std::uint64_t attempt = 0;; ++attempt) {
    const auto id = static_cast<TokenId>(key[attempt].below(tokenizer.size()));
    if (!tokenizer.is_special(id)) return id;
  }
}

}  // namespace

void mask_tokens(Batch& batch, const Tokenizer& tokenizer, Masking masking) {
  const at::Tensor originals = batch.at("input_ids");
  const at::Tensor inputs = batch.per_token["input_ids"] = at::empty(originals.sizes(), at::kLong);
  const at::Tensor labels = batch.per_token["labels"] = at::empty(originals.sizes(), at::kLong);
  const auto original = originals.accessor<std::int64_t, 1>();
  auto input = inputs.accessor<std::int64_t, 1>();
  auto label = labels.accessor<std::int64_t, 1>();

  const TokenId mask = tokenizer.special().mask;
  const std::vector<RandomKey> keys = batch.token_keys(nn::kMaskingStream);
  // A sample begins with a special token, so no word goes on from the sample before.
  std::int64_t word_start = 0;
  for (std::int64_t i = 0; i < batch.tokens(); ++i) {
    const auto id = static_cast<TokenId>(original[i]);
    if (!masking.whole_words || !tokenizer.continues_word(id)) word_start = i;
    const bool chosen =
        keys[word_start].uniform() < masking.probability && !tokenizer.is_special(id);
    label[i] = chosen ? original[i] : kNoLabel;
    input[i] = original[i];
    if (!chosen) continue;
    const double fate = keys[i][0].uniform();
    if (fate < kShareMasked) {
      input[i] = mask;
    } else if (fate < kShareMasked + kShareReplaced) {
      input[i] = random_ordinary_token(keys[i][1], tokenizer);
    }
  }
}

}  // namespace tactus::tasks
