#include "recipe/vocabulary_check.h"

#include <format>

#include "core/strings.h"
#include "core/supported_settings.h"
#include "tactus/core/errors.h"
#include "tactus/tasks/config.h"
#include "text/tokenizers/vocabulary.h"
#include "text/tokenizers/vocabulary_comparison.h"

namespace tactus::detail {
namespace {

// A recipe leaves them out by name, or by asking for another shape without being strict.
bool takes_word_embeddings(const Recipe& recipe, const ModelDescription& pretrained,
                           const Tokenizer& tokenizer) {
  const LoadOptions& load = recipe.settings.load;
  const tasks::Config* const config = recipe.task().config();
  if (!load.from.empty() && config != nullptr) {
    const tasks::Naming names = config->family->naming();
    const std::string weight = std::format("{}.{}.weight", names.backbone, names.word_embeddings);
    if (matches_any(load.ignore, weight)) return false;
  }
  const bool is_strict = load.from.empty() ? config == nullptr || config->strict : load.strict;
  const std::optional<std::int64_t> rows = config != nullptr ? config->vocab_size : std::nullopt;
  return is_strict ||
         member(pretrained.json("config.json"), "vocab_size") == rows.value_or(tokenizer.size());
}

}  // namespace

void check_vocabulary(const Recipe& recipe, const ModelDescription& pretrained,
                      const Tokenizer& tokenizer) {
  if (!takes_word_embeddings(recipe, pretrained, tokenizer)) return;
  const auto difference = vocabulary_difference(describe_files(tokenizer.files()), pretrained);
  if (!difference) return;
  const Value& table = *recipe.resolved().find("tokenizer");
  const std::string file = table.text_at("vocab", table.text_at("model"));
  throw InputError(
      std::format("the vocabulary of {} is not the model's: {}. Use the model's own, to which "
                  "tokenizer.added_tokens can add, or set model.weights = false",
                  file.empty() ? "[tokenizer]" : file, *difference));
}

}  // namespace tactus::detail
