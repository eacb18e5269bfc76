#include "tasks/common/trained_tokens.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <format>
#include <set>

#include "core/json.h"
#include "core/strings.h"
#include "core/supported_settings.h"
#include "interop/import/source.h"
#include "tactus/core/errors.h"
#include "tasks/common/word_frequencies.h"
#include "text/chats/turn_markers.h"
#include "text/templates/template_files.h"
#include "text/tokenizers/vocabulary_comparison.h"
#include "weights/lazy_tensor.h"

namespace tactus::tasks {
namespace {

// Rows that were never trained are near zero, or have all been pushed the same way. In SmolLM2 they
// are at most 2% of a row's usual length from another, and trained ones 25% or more.
std::vector<std::int64_t> untrained_among(const std::vector<std::int64_t>& ids,
                                          const at::Tensor& table) {
  constexpr double kNearness = 0.1;
  if (ids.empty()) return {};
  std::vector<at::Tensor> each;
  each.reserve(ids.size());
  for (const std::int64_t id : ids) each.push_back(detail::rows_of(table, id, 1));
  const at::Tensor own = at::cat(each).to(at::kCPU, at::kFloat);
  at::Tensor nearest = own.norm(2, 1);
  double total_length = 0;
  detail::for_each_piece(table, [&](std::int64_t first, const at::Tensor& piece) {
    const at::Tensor rows = piece.to(at::kCPU, at::kFloat);
    const at::Tensor is_itself =
        at::tensor(ids).unsqueeze(1).eq(at::arange(first, first + rows.size(0)));
    const at::Tensor distances = at::cdist(own, rows).masked_fill(is_itself, INFINITY);
    nearest = at::minimum(nearest, distances.amin(1));
    total_length += rows.norm(2, 1).sum().item<double>();
  });
  const double limit = kNearness * total_length / static_cast<double>(table.size(0));
  std::vector<std::int64_t> untrained;
  for (std::int64_t i = 0; i < std::ssize(ids); ++i) {
    if (nearest[i].item<double>() < limit) untrained.push_back(ids[i]);
  }
  return untrained;
}

// Whether the base's files give a special token a part to play. The others are only reserved.
bool has_part_in(const detail::ModelDescription& base, const Tokenizer& tokenizer, TokenId id) {
  if (tokenizer.special().contains(id)) return true;
  const std::string token = tokenizer.token(id);
  nlohmann::json config = base.json("tokenizer_config.json");
  const nlohmann::json model = base.json("config.json");
  std::string uses;
  for (const auto& [name, file] : base.files()) {
    if (detail::is_template_file(name)) uses += file.contents;
  }
  for (const char* const key : {"bos_token", "eos_token", "chat_template"}) {
    uses += detail::json_line(config[key]);
  }
  return uses.find(token) != std::string::npos || detail::member(model, "bos_token_id") == id ||
         detail::member(model, "eos_token_id") == id;
}

std::set<std::int64_t> unlearnt_markers(const Dataset& data, const Tokenizer& tokenizer,
                                        const detail::ModelDescription& base,
                                        const std::vector<at::Tensor>& tables) {
  const std::vector<double> counts = token_counts(data, tokenizer);
  std::set<std::int64_t> unlearnt;
  std::vector<std::int64_t> doubtful;
  for (TokenId id = 0; id < tokenizer.size(); ++id) {
    if (counts[id] == 0) continue;
    if (tokenizer.is_special(id) && !has_part_in(base, tokenizer, id)) {
      unlearnt.insert(id);
    } else if (tokenizer.is_special(id) || detail::matches("<*[a-z]*>", tokenizer.token(id))) {
      doubtful.push_back(id);
    }
  }
  for (const at::Tensor& table : tables) {
    for (const std::int64_t id : untrained_among(doubtful, table)) unlearnt.insert(id);
  }
  return unlearnt;
}

}  // namespace

std::vector<std::int64_t> tokens_to_train(const Config& config, const Tokenizer& tokenizer,
                                          const LoraSettings& settings,
                                          const std::vector<at::Tensor>& tables) {
  const auto& [adapted, data] = config.token_use;
  if (!data) return adapted;
  const detail::ModelDescription base = detail::describe_source(config.from);
  std::set<std::int64_t> ids;
  if (!settings.tokens) ids = unlearnt_markers(*data, tokenizer, base, tables);
  for (const std::string& token : settings.tokens.value_or(std::vector<std::string>())) {
    const TokenId id = detail::token_spelt(token, tokenizer);
    if (id == kNoToken) {
      throw InputError(std::format("tokens: {} is not one token; tokenizer.added_tokens adds it",
                                   detail::excerpt(token)));
    }
    ids.insert(id);
  }
  const std::int64_t known = std::ssize(detail::tokens_of(base));
  for (std::int64_t id = known; known > 0 && id < tokenizer.size(); ++id) ids.insert(id);
  // The base's own tokenizer may have more tokens than it has rows.
  const nlohmann::json rows = base.json("config.json")["vocab_size"];
  for (std::int64_t id = tokenizer.size() - 1; rows.is_number() && id >= rows; --id) ids.insert(id);
  ids.insert(adapted.begin(), adapted.end());
  return {ids.begin(), ids.end()};
}

}  // namespace tactus::tasks
