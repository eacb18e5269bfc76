#include <iostream>

#include "cli/input/input_rows.h"
#include "core/json.h"
#include "core/strings.h"
#include "interop/import/source.h"
#include "recipe/assembly.h"
#include "tactus/tokenizers/json_tokenizer.h"
#include "text/chats/chats.h"
#include "text/samples/row_tokens.h"
#include "text/tokenizers/spelt_frame.h"
#include "text/tokenizers/vocabulary.h"

namespace tactus::detail {
namespace {

struct ChosenTokenizer {
  std::shared_ptr<const Tokenizer> tokenizer;
  TrainedInput trained;
};

ChosenTokenizer tokenizer_of_files(const ModelDescription& model, const std::string& name,
                                   const Registry& registry) {
  const CatalogEntry* const type = registry.tokenizers.find(tokenizer_type_of(model).value_or(""));
  if (type == nullptr) throw InputError(name + ": it has no tokenizer that this program knows");
  return {decltype(registry.tokenizers)::blueprint(*type)->build({.pretrained = model}),
          TrainedInput::of_model(model)};
}

ChosenTokenizer choose_tokenizer(const RecipeSource& source, const Registry& registry) {
  const std::filesystem::path& path = source.path;
  if (path.extension() == ".toml") {
    const Recipe recipe(source, registry);
    return {assemble_tokenizer(recipe), TrainedInput::of_recipe(recipe.resolved())};
  }
  if (!source.assignments.empty()) throw InputError("--set needs a recipe file");
  if (path.extension() == ".json") {
    return {std::make_shared<JsonTokenizer>(JsonTokenizer::load(path))};
  }
  return tokenizer_of_files(path.extension() == ".txt" ? describe_vocabulary(path)
                                                       : describe_source(ModelSource::parse(path)),
                            path, registry);
}

std::vector<TokenId> framed_ids(const Row& row, const Tokenizer& tokenizer) {
  const auto ids_of = [&](const nlohmann::json& text) {
    return text.is_string() ? without_ends(tokenizer.encode(text.get_ref<const std::string&>()),
                                           tokenizer.frame().single)
                            : tokenize({text}, tokenizer).texts.at(0);
  };
  if (row.texts.size() == 1) return Sample::framed(tokenizer.frame(), ids_of(row.texts[0])).ids;
  return Sample::framed(tokenizer.frame(), ids_of(row.texts[0]), ids_of(row.texts[1])).ids;
}

// Each token's text and id, with the answers of a chat between ⟦ and ⟧.
std::string shown_tokens(const Sample& sample, const Tokenizer& tokenizer) {
  const auto is_answer = [&](std::size_t i) {
    return i < sample.tags.size() && sample.tags[i] != kNoLabel;
  };
  std::vector<std::string> shown;
  for (std::size_t i = 0; i < sample.ids.size(); ++i) {
    if (is_answer(i) && (i == 0 || !is_answer(i - 1))) shown.emplace_back("⟦");
    shown.push_back(std::format("{}/{}", tokenizer.token(sample.ids[i]), sample.ids[i]));
    if (is_answer(i) && !is_answer(i + 1)) shown.emplace_back("⟧");
  }
  return join(shown, " ");
}

void print_tokens(const Row& row, const Sample& sample, const Tokenizer& tokenizer,
                  const TokenizeRequest& request) {
  if (!request.json) {
    std::cout << shown_tokens(sample, tokenizer) << '\n';
    return;
  }
  const std::vector<TokenId>& ids = sample.ids;
  std::vector<std::string> tokens;
  tokens.reserve(ids.size());
  for (const TokenId id : ids) tokens.push_back(tokenizer.token(id));
  nlohmann::json line = {{"ids", ids}, {"tokens", tokens}, {"decoded", tokenizer.decode(ids)}};
  if (request.chat) line["labels"] = sample.tags;
  if (!request.input.empty()) line["line"] = row.line;
  std::cout << json_line(line) << '\n';
}

}  // namespace

void tokenize_command(const RecipeSource& source, const TokenizeRequest& request,
                      const Registry& registry) {
  if (request.texts.empty() == request.input.empty()) {
    throw InputError("give either some texts to tokenize, or --input FILE");
  }
  const ChosenTokenizer chosen = choose_tokenizer(source, registry);
  const Tokenizer& tokenizer = *chosen.tokenizer;
  std::optional<ChatEncoder> chats;
  if (request.chat) chats.emplace(tokenizer);
  const auto samples_of = [&](const Row& row) {
    try {
      return chats ? chats->encode(row) : std::vector{Sample{{.ids = framed_ids(row, tokenizer)}}};
    } catch (const InputError& error) {
      row.fail(error.what());
    }
  };
  read_input(request, chosen.trained, [&](const Row& row) {
    for (const Sample& sample : samples_of(row)) print_tokens(row, sample, tokenizer, request);
  });
}

}  // namespace tactus::detail
