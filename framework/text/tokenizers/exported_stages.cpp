#include "text/tokenizers/exported_stages.h"

#include "core/json.h"
#include "core/supported_settings.h"

namespace tactus::detail {
namespace {

using nlohmann::json;

constexpr const char* kStagesFile = "tokenizer.json";
constexpr const char* kSettingsFile = "tokenizer_config.json";

bool add_tokenizer_files(const Tokenizer& tokenizer, FileMap& files) {
  files.merge(tokenizer.files());
  return files.contains(kStagesFile) && files.contains(kSettingsFile);
}

void set_tokenizer_setting(FileMap& files, const char* key, const json& value) {
  json config = parse_json_object(files[kSettingsFile], kSettingsFile);
  config[key] = value;
  files[kSettingsFile] = json_text(config);
}

json open_frame(const Tokenizer& tokenizer) {
  json processor = {{"type", "TemplateProcessing"}, {"special_tokens", json::object()}};
  const auto add = [&](const char* form, const std::vector<TokenId>& ids, const char* text) {
    for (const TokenId id : ids) {
      const std::string token = tokenizer.token(id);
      processor[form].push_back({{"SpecialToken", {{"id", token}, {"type_id", 0}}}});
      processor["special_tokens"][token] = {
          {"id", token}, {"ids", json::array({id})}, {"tokens", json::array({token})}};
    }
    if (text != nullptr) processor[form].push_back({{"Sequence", {{"id", text}, {"type_id", 0}}}});
  };
  const Frame frame = tokenizer.frame();
  add("single", frame.single.before, "A");
  add("pair", frame.pair.before, "A");
  add("pair", frame.between, "B");
  add("pair", frame.pair.after, nullptr);
  return processor;
}

}  // namespace

json qwen2_stages() {
  const json split = {{"type", "Split"},
                      {"pattern",
                       {{"Regex", R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}|)"
                                  R"( ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)"}}},
                      {"behavior", "Isolated"},
                      {"invert", false}};
  const json bytes = {{"type", "ByteLevel"},
                      {"add_prefix_space", false},
                      {"trim_offsets", false},
                      {"use_regex", false}};
  return {
      {"normalizer", {{"type", "NFC"}}},
      {"pre_tokenizer", {{"type", "Sequence"}, {"pretokenizers", json::array({split, bytes})}}}};
}

void keep_own_stages(const Tokenizer& tokenizer, const std::string& model_type, FileMap& files) {
  if (model_type != "qwen2" || !add_tokenizer_files(tokenizer, files)) return;
  const json stored = parse_json_object(files[kStagesFile], kStagesFile);
  const json usual = qwen2_stages();
  const json::json_pointer place("/pre_tokenizer/pretokenizers/0");
  if (member(stored, "normalizer") == usual["normalizer"] && stored.contains(place) &&
      stored[place] == usual[place]) {
    return;
  }
  // With this key it goes by `tokenizer_class`. It runs no code that the key names for this type.
  const json generic = "tokenization_utils_fast.PreTrainedTokenizerFast";
  set_tokenizer_setting(files, "auto_map", {{"AutoTokenizer", json::array({nullptr, generic})}});
}

void leave_texts_open(const Tokenizer& tokenizer, FileMap& files) {
  if (tokenizer.frame().single.after.empty() || !add_tokenizer_files(tokenizer, files)) return;
  json stored = parse_json_object(files[kStagesFile], kStagesFile);
  stored["post_processor"] = open_frame(tokenizer);
  files[kStagesFile] = json_line(stored);
  set_tokenizer_setting(files, "eos_token", tokenizer.token(tokenizer.end_of_text()));
}

}  // namespace tactus::detail
