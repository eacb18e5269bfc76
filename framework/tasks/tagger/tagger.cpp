#include "tactus/tasks/tagger.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "core/strings.h"
#include "tasks/common/printed_numbers.h"
#include "tasks/tagger/entities.h"
#include "tasks/tagger/entity_report.h"
#include "tasks/tagger/words.h"

namespace tactus::tasks {
namespace {

struct WordPlace {
  std::size_t begin, end;  // in bytes
  std::size_t first_character, end_character;
};

// A word that the tokenizer has respelt, such as a residue in small letters, is taken to come next.
std::vector<WordPlace> places_of(const std::vector<std::string>& words, std::string_view text) {
  std::vector<WordPlace> places;
  WordPlace last{};
  for (const std::string& word : words) {
    const std::size_t found = text.find(word, last.end);
    const std::size_t begin = found != std::string_view::npos ? found : last.end;
    const std::size_t first =
        last.end_character + detail::characters_in(text.substr(last.end, begin - last.end));
    last = {begin, std::min(text.size(), begin + word.size()), first,
            first + detail::characters_in(word)};
    places.push_back(last);
  }
  return places;
}

// With the keys of the pipeline in transformers.
nlohmann::json entities_of(const std::string& text, const std::vector<std::string>& words,
                           const std::vector<std::string>& tags, const at::Tensor& probabilities) {
  const std::vector<WordPlace> places = places_of(words, text);
  nlohmann::json entities = nlohmann::json::array();
  for (const auto& [type, begin, end] : entities_in(tags)) {
    const WordPlace& first = places[begin];
    const WordPlace& last = places[end - 1];
    entities.push_back(
        {{"entity_group", type},
         {"word", text.substr(first.begin, last.end - first.begin)},
         {"start", first.first_character},
         {"end", last.end_character},
         {"score", shortest(probabilities.slice(0, begin, end).mean().item<float>())}});
  }
  return entities;
}

}  // namespace

void TaggerOptions::declare(OptionSet& options) {
  ClassOptions::declare(options);
  options
      .add("skip_spaces", skip_spaces,
           "Where a word's first token is only the space before it, take the label from the next.")
      .by_default("as a trained head had it, or else `true` for a decoder")
      .formerly([this] { skip_spaces = false; });
}

Tagger::Tagger(const Options& options, std::shared_ptr<const Tokenizer> tokenizer,
               const Dataset* train_data)
    : ClassModel(options, std::move(tokenizer), &Heads::token, ProblemType::SingleLabel,
                 train_data),
      finds_entities_(!entity_types(classes()).empty()),
      skips_spaces_(options.skip_spaces.value_or(family().is_causal())) {}

nlohmann::json Tagger::describe_task() const {
  nlohmann::json task = ClassModel::describe_task();
  if (skips_spaces_) task[kSkipsSpacesKey] = true;
  return task;
}

Metrics Tagger::metrics() const {
  Metrics all = ClassModel::metrics();
  if (finds_entities_) all["entity report"] = std::make_shared<EntityReport>(classes());
  return all;
}

// At the space, a decoder has seen nothing of the word.
at::Tensor Tagger::past_spaces(const Batch& host, const at::Tensor& positions) const {
  const auto ids = host.at("input_ids").accessor<std::int64_t, 1>();
  const auto labels = host.at("labels").accessor<std::int64_t, 1>();
  const auto is_space = [&](std::int64_t position) {
    const auto id = static_cast<TokenId>(ids[position]);
    return !tokenizer()->is_special(id) && detail::trim(tokenizer()->decode({&id, 1})).empty();
  };
  const auto continues_word = [&](std::int64_t position) {
    return !std::ranges::binary_search(host.offsets, position) && labels[position] == kNoLabel;
  };
  const at::Tensor moved = positions.clone();
  for (std::int64_t& position : std::span(moved.data_ptr<std::int64_t>(), moved.numel())) {
    while (continues_word(position + 1) && is_space(position)) ++position;
  }
  return moved;
}

TensorMap Tagger::forward(const Batch& batch) {
  const Batch& host = batch.on_host();
  const bool has_labels = host.per_token.contains("labels");
  const at::Tensor labelled =
      has_labels ? host.at("labels").ne(kNoLabel).nonzero().squeeze(1) : at::arange(batch.tokens());
  const at::Tensor positions = on_device(labelled);
  const at::Tensor scored =
      has_labels && skips_spaces_ ? on_device(past_spaces(host, labelled)) : positions;
  return {{"positions", positions}, {"logits", token_logits(batch).index_select(0, scored)}};
}

TextPredictor::Input Tagger::encode_input(const Texts& texts,
                                          std::optional<std::int64_t> max_length) const {
  Texts words = texts;
  if (texts.at(0).is_string()) {
    words[0] = detail::words_of_prose(texts[0].get<std::string>(), *tokenizer());
  }
  const detail::RowTokens tokens = detail::tokens_to_tag(detail::only_text(words), *tokenizer());
  const detail::Cutting cutting{longest_sample(max_length), TooLong::Split, tokenizer()->frame()};
  Input input{words, cutting.samples(tokens, std::vector<std::int32_t>(tokens.starts.size()))};
  if (std::ranges::count(tokens.starts, detail::RowTokens::kLeftOut) > 0) {
    input.texts[0] = tokens.texts[0];
  }
  // For the entities' offsets.
  if (texts[0].is_string()) input.texts.push_back(texts[0]);
  // A text without words has no tags yet.
  for (Sample& sample : input.samples) sample.tags.resize(sample.ids.size(), kNoLabel);
  return input;
}

Prediction Tagger::interpret(const Input& input, const at::Tensor& rows,
                             std::int64_t /*top*/) const {
  const std::vector<std::string> words = detail::words_of(input.texts.at(0), *tokenizer());
  const auto [best, ids] = rows.softmax(1).max(1);
  std::vector<std::string> names;
  std::vector<double> probabilities;
  std::vector<std::string> shown;
  for (std::size_t word = 0; word < words.size(); ++word) {
    names.push_back(classes().at(ids.const_data_ptr<std::int64_t>()[word]));
    probabilities.push_back(shortest(best.const_data_ptr<float>()[word]));
    shown.push_back(words[word] + "/" + names.back());
  }
  nlohmann::json json = {{"words", words}, {"labels", names}, {"probabilities", probabilities}};
  if (finds_entities_) {
    const std::string text =
        input.texts.size() > 1 ? input.texts[1].get<std::string>() : detail::join(words, " ");
    json["entities"] = entities_of(text, words, names, best);
  }
  return {detail::join(shown, " "), json};
}

}  // namespace tactus::tasks
