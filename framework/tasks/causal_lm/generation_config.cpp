#include "tasks/causal_lm/generation_config.h"

#include <algorithm>
#include <format>
#include <limits>

#include "core/json.h"
#include "core/strings.h"
#include "core/supported_settings.h"
#include "tactus/core/errors.h"
#include "text/chats/turn_markers.h"

namespace tactus::tasks {
namespace {

using detail::member;
using nlohmann::json;
using Keys = std::vector<std::string>;

const Keys& honoured_generation_keys() {
  static const Keys keys = detail::split_at_spaces(
      "bad_words_ids begin_suppress_tokens do_sample eos_token_id forced_bos_token_id "
      "forced_eos_token_id max_length max_new_tokens min_length min_new_tokens min_p "
      "no_repeat_ngram_size repetition_penalty sequence_bias stop_strings suppress_tokens "
      "temperature top_k top_p");
  return keys;
}

// Patterns of those that are about speed, beams, other outputs, or the file itself.
const Keys& inert_generation_keys() {
  static const Keys keys = detail::split_at_spaces(
      "_* assistant_* attn_implementation bos_token_id cache_* compile_config "
      "continuous_batching_config decoder_start_token_id disable_compile diversity_penalty "
      "early_stopping is_assistant length_penalty low_memory max_matching_ngram_size "
      "num_assistant_tokens* num_beam_groups output_* pad_token_id prefill_chunk_size "
      "prompt_lookup_num_tokens remove_invalid_values renormalize_logits return_dict_in_generate "
      "return_legacy_cache target_lookbehind transformers_version trust_remote_code use_cache");
  return keys;
}

// Those that change nothing while they have these values.
json neutral_settings() {
  return {{"num_beams", 1},      {"num_return_sequences", 1},
          {"guidance_scale", 1}, {"encoder_repetition_penalty", 1},
          {"penalty_alpha", 0},  {"encoder_no_repeat_ngram_size", 0},
          {"typical_p", 1},      {"epsilon_cutoff", 0},
          {"eta_cutoff", 0}};
}

void check_generation_keys(const json& settings, bool samples) {
  const json neutral = neutral_settings();
  for (const auto& [key, value] : settings.items()) {
    const bool is_for_sampling = detail::matches_any({"typical_p", "top_h", "*_cutoff"}, key);
    if (!detail::is_set(value) || value == member(neutral, key) || (is_for_sampling && !samples) ||
        detail::matches_any(honoured_generation_keys(), key) ||
        detail::matches_any(inert_generation_keys(), key)) {
      continue;
    }
    throw InputError(std::format(
        "{}: {} is {:.200}, which is not supported; --no-generation-config writes without the "
        "file's settings",
        kGenerationConfigFile, key, detail::json_line(value)));
  }
}

// Gives each value its type, or names the key in an error.
class SettingsReader {
 public:
  SettingsReader(const json& settings, std::int64_t tokens)
      : settings_(settings), tokens_(tokens) {}

  template <class Number>
  std::optional<Number> number(const char* key, Number least, Number most = 1'000'000'000) const {
    const json value = member(settings_, key);
    if (value.is_null()) return {};
    const bool has_type = std::integral<Number> ? value.is_number_integer() : value.is_number();
    if (has_type && value >= least && value <= most) return value.get<Number>();
    fail(key, std::format("a number from {} to {}", least, most));
  }
  std::optional<std::int64_t> count(const char* key) const { return number<std::int64_t>(key, 0); }

  /// One id or a list. Those of no token are left out, since they are never written.
  std::vector<TokenId> ids(const char* key) const { return ids_in(member(settings_, key), key); }

  std::vector<std::string> texts(const char* key) const {
    std::vector<std::string> texts;
    for (const json& text : member(settings_, key)) {
      if (!text.is_string() || !detail::is_set(text)) fail(key, "texts");
      texts.push_back(text);
    }
    return texts;
  }

  std::vector<SequenceBias> biases(const std::set<TokenId>& stop_tokens) const {
    std::vector<SequenceBias> biases;
    const auto add = [&](const json& sequence, const char* key, float bias) {
      if (!sequence.is_array() || sequence.empty()) fail(key, "lists of ids");
      std::vector<TokenId> own = ids_in(sequence, key);
      if (own.size() == sequence.size()) biases.push_back({std::move(own), bias});
    };
    for (const json& pair : member(settings_, "sequence_bias")) {
      if (!pair.is_array() || pair.size() != 2 || !pair[1].is_number()) {
        fail("sequence_bias", "pairs of a list of ids and a number");
      }
      add(pair[0], "sequence_bias", pair[1]);
    }
    for (const json& word : member(settings_, "bad_words_ids")) {
      const auto is_word = [&](TokenId id) { return word == json::array({id}); };
      if (std::ranges::none_of(stop_tokens, is_word)) {
        add(word, "bad_words_ids", -std::numeric_limits<float>::infinity());
      }
    }
    return biases;
  }

 private:
  [[noreturn]] void fail(const char* key, std::string_view expected) const {
    throw InputError(std::format("{}: {}: expected {}, got {:.200}", kGenerationConfigFile, key,
                                 expected, detail::json_line(member(settings_, key))));
  }

  // Going through a number visits the number itself.
  std::vector<TokenId> ids_in(const json& listed, const char* key) const {
    std::vector<TokenId> ids;
    for (const json& id : listed) {
      if (!id.is_number_integer()) fail(key, "the ids of tokens");
      if (id >= 0 && id < tokens_) ids.push_back(id);
    }
    return ids;
  }

  const json& settings_;
  std::int64_t tokens_;
};

Sampling sampling_of(const json& settings, const SettingsReader& read,
                     const GenerationOptions& options) {
  // With `do_sample`, what transformers takes where a file does not say.
  constexpr std::int64_t kUsualTopK = 50;
  const bool file_samples = member(settings, "do_sample") == true;
  const bool samples = options.temperature
                           ? *options.temperature > 0
                           : file_samples || options.top_k || options.top_p || options.min_p;
  if (!samples) return {};
  const auto chosen = [&]<class Number>(std::optional<Number> given, const char* key, Number most) {
    return given ? given : read.number<Number>(key, 0, most);
  };
  const std::int64_t top_k = chosen(options.top_k, "top_k", std::int64_t{1'000'000'000})
                                 .value_or(file_samples ? kUsualTopK : 0);
  return {.temperature = chosen(options.temperature, "temperature", 1e9).value_or(1),
          .top_k = top_k > 0 ? std::optional(top_k) : std::nullopt,
          .top_p = chosen(options.top_p, "top_p", 1.0).value_or(1),
          .min_p = chosen(options.min_p, "min_p", 1.0).value_or(0)};
}

}  // namespace

json generation_settings_of(const detail::ModelDescription& model) {
  json settings = model.json(kGenerationConfigFile);
  const json config = model.json("config.json");
  for (const auto& [key, value] : config.items()) {
    const bool is_about_generation =
        detail::matches_any(honoured_generation_keys(), key) || neutral_settings().contains(key);
    const bool counts = detail::matches("[be]os_token_id", key) ||
                        (is_about_generation && !model.has(kGenerationConfigFile));
    if (counts && !value.is_null()) settings.emplace(key, value);
  }
  return settings;
}

GenerationConfig::GenerationConfig(json settings, const Tokenizer& tokenizer)
    : settings_(std::move(settings)), tokens_(tokenizer.size()) {
  const std::vector<TokenId> stated = SettingsReader(settings_, tokens_).ids("eos_token_id");
  stop_tokens_ = {stated.begin(), stated.end()};
  // The model is trained to end a document with this, and an answer with those.
  stop_tokens_.insert(tokenizer.end_of_text());
  for (const std::string& marker : detail::closing_markers(tokenizer)) {
    const TokenId id = detail::token_spelt(marker, tokenizer);
    stop_tokens_.insert(id);
    if (id == kNoToken) stop_markers_.push_back(marker);
  }
  stop_tokens_.erase(kNoToken);
}

Decoding GenerationConfig::decoding(const GenerationOptions& options) const {
  constexpr std::int64_t kUsualNewTokens = 64;
  constexpr double kLeastPenalty = 1e-6;
  const json settings = options.generation_config ? settings_ : json::object();
  const SettingsReader read(settings, tokens_);
  Decoding decoding{
      .sampling = sampling_of(settings, read, options),
      .seed = options.seed,
      .max_new_tokens = options.max_new_tokens ? options.max_new_tokens
                                               : read.number<std::int64_t>("max_new_tokens", 1),
      .min_new_tokens = read.count("min_new_tokens"),
      .min_length = read.count("min_length").value_or(0),
      .stop_tokens = stop_tokens_,
      .stop_strings = read.texts("stop_strings"),
      .cut_strings = options.stop,
      .repetition_penalty = options.repetition_penalty
                                ? *options.repetition_penalty
                                : read.number("repetition_penalty", kLeastPenalty).value_or(1),
      .no_repeat_ngram_size = read.count("no_repeat_ngram_size").value_or(0),
      .biases = read.biases(stop_tokens_),
      .suppressed = read.ids("suppress_tokens"),
      .suppressed_at_first = read.ids("begin_suppress_tokens"),
      .forced_first = read.ids("forced_bos_token_id"),
      .forced_last = read.ids("forced_eos_token_id")};
  if (!decoding.max_new_tokens) decoding.max_length = read.count("max_length");
  if (!decoding.max_new_tokens && !decoding.max_length) decoding.max_new_tokens = kUsualNewTokens;
  std::ranges::copy(stop_markers_, std::back_inserter(decoding.cut_strings));
  check_generation_keys(settings, decoding.sampling.temperature > 0);
  return decoding;
}

std::string GenerationConfig::file() const {
  json settings = settings_;
  // With this mark, transformers may go by config.json instead.
  settings.erase("_from_model_config");
  if (!stop_tokens_.empty()) settings["eos_token_id"] = stop_tokens_;
  return detail::json_text(settings);
}

}  // namespace tactus::tasks
