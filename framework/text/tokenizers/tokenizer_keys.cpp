#include "text/tokenizers/tokenizer_keys.h"

#include <algorithm>
#include <format>
#include <map>

#include "core/json.h"
#include "core/strings.h"
#include "core/supported_settings.h"
#include "core/unknown_keys.h"
#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

using nlohmann::json;
using Keys = std::vector<std::string>;

Keys token_keys() {
  return {"bos_token",           "eos_token", "pad_token",  "unk_token",
          "cls_token",           "sep_token", "mask_token", "additional_special_tokens",
          "extra_special_tokens"};
}

Keys tokenizer_config_keys() {
  return {// These are used, or checked where they are read.
          "added_tokens_decoder", "chat_template", "tokenizer_class", "model_max_length", "max_len",
          "model_input_names", "add_prefix_space", "do_lower_case", "strip_accents",
          "tokenize_chinese_chars", "do_basic_tokenize", "word_tokenizer_type",
          "subword_tokenizer_type", "split_special_tokens", "truncation_side",
          // Beside a tokenizer.json, transformers goes by that and not by these.
          "add_bos_token", "add_eos_token", "legacy", "from_slow", "use_fast", "never_split",
          "errors", "trim_offsets", "sp_model_kwargs", "keep_accents", "remove_space", "vocab_size",
          "use_default_system_prompt", "spaces_between_special_tokens",
          // Each call sets these again, and Tactus does not pad.
          "max_length", "stride", "truncation", "truncation_strategy", "padding", "padding_side",
          "pad_to_multiple_of", "pad_token_type_id", "return_tensors",
          // They tidy or parse decoded text.
          "clean_up_tokenization_spaces", "response_schema",
          // Where the files were, and how they were loaded.
          "*_file", "name_or_path", "is_local", "local_files_only", "files_loaded", "backend",
          "processor_class", "auto_map", "trust_remote_code", "revision", "cache_dir", "verbose"};
}

// For each stage of a tokenizer.json, the keys of all its types.
const std::map<std::string, Keys>& stage_keys() {
  static const std::map<std::string, Keys> keys = {
      {"normalizer",
       {"type", "normalizers", "clean_text", "handle_chinese_chars", "strip_accents", "lowercase",
        "strip_left", "strip_right", "precompiled_charsmap", "pattern", "content", "prepend"}},
      {"pre_tokenizer",
       {"type", "pretokenizers", "add_prefix_space", "trim_offsets", "use_regex", "replacement",
        "str_rep", "prepend_scheme", "split", "pattern", "behavior", "invert",
        "individual_digits"}},
      {"model",
       {"type", "vocab", "merges", "unk_token", "unk_id", "continuing_subword_prefix",
        "end_of_word_suffix", "max_input_chars_per_word", "dropout", "fuse_unk", "byte_fallback",
        "ignore_merges"}},
      {"post_processor",
       {"type", "processors", "single", "pair", "special_tokens", "cls", "sep", "add_prefix_space",
        "trim_offsets", "use_regex"}},
      {"decoder",
       {"type", "decoders", "prefix", "cleanup", "add_prefix_space", "trim_offsets", "use_regex",
        "replacement", "str_rep", "prepend_scheme", "split", "pattern", "content", "start",
        "stop"}},
      {"added_tokens",
       {"id", "content", "special", "normalized", "single_word", "lstrip", "rstrip"}}};
  return keys;
}

// Visits a stage, or each of a list or a sequence of them.
template <class Visit>
void for_each_step(const json& stage, const Visit& visit) {
  if (stage.is_array()) {
    for (const json& step : stage) for_each_step(step, visit);
    return;
  }
  visit(stage);
  for (const char* const list : {"normalizers", "pretokenizers", "processors", "decoders"}) {
    if (stage.contains(list)) for_each_step(stage[list], visit);
  }
}

void check_pipeline_keys(const json& pipeline, const std::string& origin) {
  Keys known = {"version", "truncation", "padding"};
  for (const auto& stage : stage_keys()) {
    known.push_back(stage.first);
    if (!pipeline.contains(stage.first)) continue;
    const std::string place = origin + ": " + stage.first;
    for_each_step(pipeline[stage.first],
                  [&](const json& step) { refuse_unknown_keys(step, stage.second, place); });
  }
  refuse_unknown_keys(pipeline, known, origin);
}

// transformers adds whatever a key such as `image_token` names, which changes nothing if the files
// have added it.
void erase_added_tokens(json& settings, const json& config, const json& pipeline) {
  const json numbered = member(config, "added_tokens_decoder");
  const json listed = member(pipeline, "added_tokens");
  const auto is_added = [&](const json& token) {
    const json content = token.is_object() ? member(token, "content") : token;
    const auto has_it = [&](const json& entry) { return member(entry, "content") == content; };
    return std::ranges::any_of(numbered, has_it) || std::ranges::any_of(listed, has_it);
  };
  std::erase_if(settings.get_ref<json::object_t&>(), [&](const auto& entry) {
    const auto& [key, value] = entry;
    if (key == "model_specific_special_tokens") {
      return std::all_of(value.begin(), value.end(), is_added);
    }
    return key.ends_with("_token") && is_added(value);
  });
}

bool puts_space_first(const json& pipeline) {
  bool does = false;
  for (const char* const stage : {"normalizer", "pre_tokenizer"}) {
    for_each_step(member(pipeline, stage), [&](const json& step) {
      does |= member(step, "type") == "Prepend" || member(step, "add_prefix_space") == true ||
              (step.contains("prepend_scheme") && step["prepend_scheme"] != "never");
    });
  }
  return does;
}

// A class of transformers may have code of its own, beyond what the files describe.
void check_tokenizer_class(const ModelDescription& model, const json& config,
                           const json& pipeline) {
  const char* const file =
      config.contains("tokenizer_class") ? "tokenizer_config.json" : "config.json";
  const json stated = member(model.json(file), "tokenizer_class");
  if (!stated.is_string()) return;
  const std::string name = stated;
  const bool is_berts = matches_any(
      {"BertTokenizer*", "DistilBertTokenizer*", "ElectraTokenizer*", "MobileBertTokenizer*",
       "SqueezeBertTokenizer*", "ConvBertTokenizer*", "DPR*Tokenizer*"},
      name);
  const bool is_generic = matches_any({"PreTrainedTokenizer*", "TokenizersBackend"}, name);
  if (is_berts || is_generic) return;
  if (pipeline.empty() || matches_any({"BertJapanese*", "RoFormer*"}, name)) {
    throw InputError(std::format(
        "{}: tokenizer_class is {}, which is not supported; if it cuts text as BERT does, make it "
        "\"BertTokenizer\"",
        model.at(file).origin, excerpt(name)));
  }
  const json adds_space = member(config, "add_prefix_space");
  if (adds_space.is_boolean() && member(member(pipeline, "pre_tokenizer"), "type") != "ByteLevel" &&
      adds_space != puts_space_first(pipeline)) {
    throw InputError(
        std::format("{}: add_prefix_space is {}, and tokenizer.json says otherwise; remove the key "
                    "to go by that",
                    model.at("tokenizer_config.json").origin, adds_space.dump()));
  }
}

}  // namespace

void check_tokenizer_keys(const ModelDescription& model, const json& pipeline) {
  // That model has learnt its tokens as Tactus reads these files.
  if (model.is_of_checkpoint) return;
  const json config = model.json("tokenizer_config.json");
  if (model.has("tokenizer.json")) check_pipeline_keys(pipeline, model.at("tokenizer.json").origin);
  check_tokenizer_class(model, config, pipeline);

  Keys known = tokenizer_config_keys();
  std::ranges::move(token_keys(), std::back_inserter(known));
  for (const char* const file : {"tokenizer_config.json", "special_tokens_map.json"}) {
    if (!model.has(file)) continue;
    json settings = model.json(file);
    erase_added_tokens(settings, config, pipeline);
    // These count only if they are set.
    if (member(settings, "init_inputs").empty()) settings.erase("init_inputs");
    if (member(settings, "fix_mistral_regex") == false) settings.erase("fix_mistral_regex");
    refuse_unknown_keys(settings, known, model.at(file).origin);
  }
}

}  // namespace tactus::detail
