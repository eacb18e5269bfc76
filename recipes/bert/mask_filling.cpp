// MaskedLM as a TextPredictor.
#include <ATen/ATen.h>

#include <algorithm>
#include <cctype>
#include <format>

#include "tactus/bert/masked_lm.h"
#include "tactus/core/errors.h"

namespace tactus::bert {
namespace {

constexpr std::size_t kExampleCount = 4;
constexpr std::int64_t kSamplesSearched = 200;
// Tokens shown on each side of an example's mask.
constexpr std::ptrdiff_t kContext = 7;

// Without the start token and the separator.
std::vector<TokenId> inner_tokens(const Batch& batch, std::int64_t sample) {
  const at::Tensor ids = batch.at("input_ids")
                             .slice(0, batch.offsets[sample] + 1, batch.offsets[sample + 1] - 1)
                             .to(at::kInt);
  return {ids.const_data_ptr<TokenId>(), ids.const_data_ptr<TokenId>() + ids.numel()};
}

// How much of a stretch is plain words, which make better examples than markup does.
std::ptrdiff_t words_among(std::span<const TokenId> ids, const Tokenizer& tokenizer) {
  return std::ranges::count_if(ids, [&](TokenId id) {
    const auto first = static_cast<unsigned char>(tokenizer.decode({&id, 1}).c_str()[0]);
    return std::ispunct(first) == 0 && std::isdigit(first) == 0;
  });
}

}  // namespace

std::vector<TokenId> MaskedLM::encode_input(const std::string& text) const {
  std::vector<TokenId> ids = tokenizer_->encode(text);
  if (std::ranges::count(ids, tokenizer_->special().mask) == 0) {
    throw InputError("it has no [MASK] to fill in");
  }
  if (std::ssize(ids) + 2 > options_.config.max_position_embeddings) {
    throw InputError(std::format("it makes {} tokens, and the model takes at most {}",
                                 ids.size() + 2, options_.config.max_position_embeddings));
  }
  return ids;
}

std::vector<Prediction> MaskedLM::interpret(const Batch& batch, const TensorMap& predictions,
                                            std::int64_t top) const {
  const at::Tensor& logits = predictions.at("logits");
  const auto [probabilities, ids] = logits.softmax(1).topk(std::min(top, logits.size(1)), 1);
  std::vector<Prediction> results;
  std::int64_t row = 0;
  for (std::int64_t sample = 0; sample < batch.samples(); ++sample) {
    const std::vector<TokenId> tokens = inner_tokens(batch, sample);
    Prediction& result = results.emplace_back(Prediction{.text = tokenizer_->decode(tokens)});
    result.json["text"] = result.text;
    for (auto masks = std::ranges::count(tokens, tokenizer_->special().mask); masks > 0;
         --masks, ++row) {
      nlohmann::json answers;
      for (std::int64_t rank = 0; rank < ids.size(1); ++rank) {
        const auto id = ids[row][rank].item<TokenId>();
        const auto probability = probabilities[row][rank].item<double>();
        const std::string token = tokenizer_->decode({&id, 1});
        result.text += std::format("{}{} {:.1f}%", rank == 0 ? "\n  [MASK]: " : ", ", token,
                                   100 * probability);
        answers.push_back({{"token", token}, {"id", id}, {"probability", probability}});
      }
      result.json["masks"].push_back(std::move(answers));
    }
  }
  return results;
}

std::vector<TextPredictor::Example> MaskedLM::examples(const Dataset& held_out) const {
  std::vector<std::pair<std::ptrdiff_t, Example>> candidates;
  for (std::int64_t index = 0; index < std::min(held_out.size(), kSamplesSearched); ++index) {
    const std::vector<TokenId> tokens = inner_tokens(held_out.load({&index, 1}), 0);
    const std::ptrdiff_t middle = std::ssize(tokens) / 2;
    const std::ptrdiff_t first = std::max<std::ptrdiff_t>(0, middle - kContext);
    Example example{
        .input = {tokens.begin() + first,
                  tokens.begin() + std::min(std::ssize(tokens), middle + kContext + 1)}};
    if (example.input.empty()) continue;
    const std::ptrdiff_t words = words_among(example.input, *tokenizer_);
    const TokenId hidden = std::exchange(example.input[middle - first], tokenizer_->special().mask);
    example.answer = tokenizer_->decode({&hidden, 1});
    candidates.emplace_back(words, std::move(example));
  }
  std::ranges::stable_sort(candidates, std::greater(),
                           [](const auto& candidate) { return candidate.first; });
  candidates.resize(std::min(candidates.size(), kExampleCount));

  std::vector<Example> chosen;
  chosen.reserve(candidates.size());
  for (auto& [words, example] : candidates) chosen.push_back(std::move(example));
  return chosen;
}

}  // namespace tactus::bert
