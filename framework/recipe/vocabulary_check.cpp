#include "recipe/vocabulary_check.h"

#include <format>

#include "core/strings.h"
#include "core/supported_settings.h"
#include "tactus/core/errors.h"
#include "tactus/tasks/family.h"
#include "text/tokenizers/vocabulary.h"
#include "text/tokenizers/vocabulary_comparison.h"

namespace tactus::detail {
namespace {

// A recipe leaves them out by name, or by asking for another shape without being strict.
bool takes_word_embeddings(const Recipe& recipe, const ModelDescription& pretrained,
                           const Tokenizer& tokenizer) {
  const Value& tree = recipe.resolved();
  const LoadOptions& load = recipe.settings.load;
  const auto* const family = recipe.registry().families.find(tree.text_at("model.family"));
  if (!load.from.empty() && family != nullptr) {
    const tasks::Naming names = family->make()->naming();
    const std::string weight = std::format("{}.{}.weight", names.backbone, names.word_embeddings);
    if (matches_any(load.ignore, weight)) return false;
  }
  const Value* const strict = tree.find(load.from.empty() ? "model.strict" : "load.strict");
  const Value* const rows = tree.find("model.vocab_size");
  return strict == nullptr || OptionType<bool>::read(*strict) ||
         member(pretrained.json("config.json"), "vocab_size") ==
             (rows != nullptr ? OptionType<std::int64_t>::read(*rows) : tokenizer.size());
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
