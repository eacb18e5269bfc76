// MaskedLM as a TextPredictor.
#include <ATen/ATen.h>

#include <algorithm>
#include <cctype>
#include <format>
#include <limits>

#include "core/printable.h"
#include "tactus/core/errors.h"
#include "tactus/tasks/masked_lm.h"
#include "tasks/common/likeliest_tokens.h"
#include "text/samples/row_tokens.h"

namespace tactus::tasks {
namespace {

constexpr std::string_view kMask = "[MASK]";
constexpr std::size_t kExampleCount = 4;
constexpr std::int64_t kSamplesSearched = 200;
// Tokens shown on each side of an example's mask.
constexpr std::ptrdiff_t kContext = 7;

std::vector<TokenId> without_frame(std::span<const TokenId> ids, const Frame& frame) {
  if (std::ssize(ids) < frame.size()) return {};
  return {ids.begin() + std::ssize(frame.single.before),
          ids.end() - std::ssize(frame.single.after)};
}

// "[MASK]" stands for the mask of every tokenizer, so that one text suits every model.
TextPredictor::Texts with_own_mask(TextPredictor::Texts texts, const Tokenizer& tokenizer) {
  const std::string own = tokenizer.token(tokenizer.special().mask);
  for (nlohmann::json& text : texts) {
    if (!text.is_string()) continue;
    auto& words = text.get_ref<std::string&>();
    for (std::size_t at = words.find(kMask); at != std::string::npos;
         at = words.find(kMask, at + own.size())) {
      words.replace(at, kMask.size(), own);
    }
  }
  return texts;
}

// How much of a stretch is plain words, which make better examples than markup does.
std::ptrdiff_t words_among(std::span<const TokenId> ids, const Tokenizer& tokenizer) {
  return std::ranges::count_if(ids, [&](TokenId id) {
    const auto first = static_cast<unsigned char>(tokenizer.decode({&id, 1}).c_str()[0]);
    return std::ispunct(first) == 0 && std::isdigit(first) == 0;
  });
}

}  // namespace

TextPredictor::Input MaskedLM::encode_input(const Texts& texts,
                                            std::optional<std::int64_t> /*max_length*/) const {
  const detail::RowTokens tokens =
      detail::tokenize(with_own_mask(texts, *tokenizer()), *tokenizer());
  const detail::Cutting whole{std::numeric_limits<std::int32_t>::max(), TooLong::Truncate,
                              tokenizer()->frame()};
  Input input{texts, whole.samples(tokens)};
  const std::vector<TokenId>& ids = input.samples.at(0).ids;
  if (std::ranges::count(ids, tokenizer()->special().mask) == 0) {
    throw InputError("it has no [MASK] to fill in");
  }
  if (std::ssize(ids) > family().longest_sample()) {
    throw InputError(std::format("it makes {} tokens, and the model takes at most {}", ids.size(),
                                 family().longest_sample()));
  }
  return input;
}

Prediction MaskedLM::interpret(const Input& input, const at::Tensor& rows, std::int64_t top) const {
  const std::span tokens(input.samples.at(0).ids);
  const std::string text = tokenizer()->decode(without_frame(tokens, tokenizer()->frame()));
  Prediction result{.text = detail::on_one_line(text)};
  result.json["text"] = text;
  for (const at::Tensor& logits : rows.unbind()) {
    const Prediction answers = likeliest_tokens(logits, *tokenizer(), top);
    result.text += "\n  [MASK]: " + answers.text;
    result.json["masks"].push_back(answers.json);
  }
  return result;
}

std::vector<TextPredictor::Example> MaskedLM::examples(const Dataset& held_out) const {
  const Frame frame = tokenizer()->frame();
  std::vector<std::pair<std::ptrdiff_t, Example>> candidates;
  for (std::int64_t index = 0; index < std::min(held_out.size(), kSamplesSearched); ++index) {
    const at::Tensor ids = held_out.load({&index, 1}).at("input_ids").to(at::kInt).contiguous();
    const std::vector<TokenId> tokens = without_frame(
        {ids.const_data_ptr<TokenId>(), static_cast<std::size_t>(ids.numel())}, frame);
    const std::ptrdiff_t middle = std::ssize(tokens) / 2;
    const std::ptrdiff_t first = std::max<std::ptrdiff_t>(0, middle - kContext);
    std::vector<TokenId> shown(
        tokens.begin() + first,
        tokens.begin() + std::min(std::ssize(tokens), middle + kContext + 1));
    if (shown.empty() || tokenizer()->is_special(shown[middle - first])) continue;
    const std::ptrdiff_t words = words_among(shown, *tokenizer());
    const TokenId hidden = std::exchange(shown[middle - first], tokenizer()->special().mask);
    candidates.emplace_back(words, Example{{.samples = {Sample::framed(frame, shown)}},
                                           detail::on_one_line(tokenizer()->decode({&hidden, 1}))});
  }
  std::ranges::stable_sort(candidates, std::greater(),
                           [](const auto& candidate) { return candidate.first; });
  candidates.resize(std::min(candidates.size(), kExampleCount));

  std::vector<Example> chosen;
  chosen.reserve(candidates.size());
  for (auto& [words, example] : candidates) chosen.push_back(std::move(example));
  return chosen;
}

}  // namespace tactus::tasks
