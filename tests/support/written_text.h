#pragma once

#include <numeric>

#include "support/workspace.h"
#include "tactus/data/batch.h"
#include "tactus/data/dataset.h"
#include "tactus/tokenizers/json_tokenizer.h"
#include "text/tokenizers/bpe_training.h"

// For the data of models that write.
namespace tactus::test {

/// A token for each byte, a few merges that these tests' texts do not have, and <|endoftext|>.
inline JsonTokenizer byte_tokenizer() {
  constexpr auto kStyle = detail::BpeStyle::Gpt2;
  return JsonTokenizer(detail::describe_learnt_bpe(
      detail::train_bpe({"ZZZZZZZZZZZZZZZZ"}, detail::kSmallestBpeVocabulary, kStyle), kStyle));
}

/// One of tests/parity/golden/pipelines.
inline JsonTokenizer golden_tokenizer(const std::string& name) {
  return JsonTokenizer::load(source_folder() / "tests/parity/golden/pipelines" / (name + ".json"));
}

inline Batch whole_batch(const Dataset& data) {
  std::vector<std::int64_t> indices(data.size());
  std::iota(indices.begin(), indices.end(), 0);
  return data.load(indices);
}

/// The text of each sample. If there are labels, each stretch to be predicted is between [ and ].
inline Strings shown_samples(const Batch& batch, const Tokenizer& tokenizer) {
  Strings samples;
  for (std::int64_t sample = 0; sample < batch.samples(); ++sample) {
    std::string& text = samples.emplace_back();
    std::vector<TokenId> stretch;
    bool is_answer = false;
    const auto end_stretch = [&] {
      const std::string decoded = tokenizer.decode(std::exchange(stretch, {}));
      text += is_answer ? "[" + decoded + "]" : decoded;
    };
    std::int64_t at = batch.offsets[sample];
    for (const TokenId id : batch.ids_of(sample)) {
      const bool has_label =
          batch.per_token.contains("labels") && batch.at("labels")[at++].item<std::int64_t>() == id;
      if (has_label != is_answer) end_stretch();
      is_answer = has_label;
      stretch.push_back(id);
    }
    end_stretch();
  }
  return samples;
}

}  // namespace tactus::test
