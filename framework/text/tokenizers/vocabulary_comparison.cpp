#include "text/tokenizers/vocabulary_comparison.h"

#include <algorithm>
#include <format>

#include "core/json.h"
#include "core/strings.h"
#include "core/supported_settings.h"
#include "tactus/core/errors.h"
#include "text/tokenizers/hugging_face_files.h"
#include "text/tokenizers/pipeline/components.h"
#include "text/tokenizers/vocabulary.h"

namespace tactus::detail {
namespace {

const ModelDescription::File* vocabulary_file_of(const ModelDescription& model) {
  for (const char* const name : {"tokenizer.json", "vocab.txt"}) {
    if (model.has(name)) return &model.at(name);
  }
  return nullptr;
}

// An empty one is a gap.
bool is_reserved(const std::string& token) {
  return token.empty() || matches_any({"[[<]*unused*[]>]", "<*reserved*>", "<*extra_*>"}, token);
}

// All that weights without a vocabulary can tell. Many have spare rows, to round their number up.
std::optional<std::string> size_difference(std::int64_t tokens, const ModelDescription& model) {
  const nlohmann::json stated = member(model.json("config.json"), "vocab_size");
  if (!stated.is_number_integer()) return {};
  const auto rows = stated.get<std::int64_t>();
  if (rows - tokens <= std::max<std::int64_t>(127, rows / 50)) return {};
  return std::format("it has {} tokens, and vocab_size in {} is {}", tokens,
                     model.at("config.json").origin, rows);
}

}  // namespace

std::vector<std::string> tokens_of(const ModelDescription& model) {
  const ModelDescription::File* const file = vocabulary_file_of(model);
  if (file == nullptr) return {};
  const nlohmann::json stored = model.json("tokenizer.json");
  std::vector<std::string> tokens;
  try {
    tokens =
        model.has("tokenizer.json") ? vocabulary_of(stored.at("model")) : tokens_in_text(*file);
  } catch (const nlohmann::json::exception& error) {
    throw InputError(std::format("{}: {:.200}", file->origin, error.what()));
  }
  for (const AddedToken& token : read_added_tokens(model, member(stored, "added_tokens"), tokens)) {
    if (token.id >= std::ssize(tokens)) tokens.push_back(token.content);
  }
  return tokens;
}

std::optional<std::string> vocabulary_difference(const ModelDescription& vocabulary,
                                                 const ModelDescription& model) {
  const ModelDescription::File* const own_file = vocabulary_file_of(vocabulary);
  const ModelDescription::File* const file = vocabulary_file_of(model);
  if (own_file == nullptr || (file != nullptr && own_file->contents == file->contents)) return {};
  // Plain ids have no spellings to compare.
  for (const ModelDescription* const each : {&vocabulary, &model}) {
    if (member(each->json("tokenizer_config.json"), kTokenizerTypeKey) == "ids") return {};
  }
  const std::vector<std::string> own = tokens_of(vocabulary);
  if (file == nullptr) return size_difference(std::ssize(own), model);
  const std::vector<std::string> theirs = tokens_of(model);
  for (std::size_t id = 0; id < std::min(own.size(), theirs.size()); ++id) {
    if (own[id] == theirs[id] || own[id].empty() || is_reserved(theirs[id])) continue;
    return std::format("its token {} is {}, and that of {} is {}", id, excerpt(own[id]),
                       file->origin, excerpt(theirs[id]));
  }
  return {};
}

}  // namespace tactus::detail
