#include <algorithm>
#include <cstdlib>
#include <map>

#include "text/tokenizers/pipeline/character_map.h"
#include "text/tokenizers/pipeline/characters.h"
#include "text/tokenizers/pipeline/components.h"
#include "text/tokenizers/pipeline/pattern.h"
#include "text/tokenizers/pipeline/settings.h"
#include "text/tokenizers/word_splitter.h"

namespace tactus::detail {
namespace {

using nlohmann::json;

Normalizer unicode_form(int options) {
  return [options](std::string_view text) {
    if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; })) {
      return std::string(text);
    }
    utf8proc_uint8_t* mapped = nullptr;
    const auto size =
        utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text),
                     &mapped, static_cast<utf8proc_option_t>(options | UTF8PROC_STABLE));
    const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owned(mapped, std::free);
    if (size < 0) throw Error(utf8proc_errmsg(size));
    return std::string(reinterpret_cast<const char*>(mapped), size);
  };
}

std::string in_lower_case(std::string_view text) {
  std::string lowered;
  while (!text.empty()) {
    const Character character = first_character(text);
    append_character(utf8proc_tolower(character.code), lowered);
    // İ is the one capital whose small form is two characters.
    if (character.code == 0x130) append_character(0x307, lowered);
    text.remove_prefix(character.size);
  }
  return lowered;
}

Normalizer bert_normalizer(const json& settings) {
  if (!settings.at("clean_text").get<bool>()) fail_unsupported("clean_text", false);
  const bool lowercase = settings.at("lowercase").get<bool>();
  const Normalization rules{lowercase, setting_or(settings, "strip_accents", lowercase),
                            settings.at("handle_chinese_chars").get<bool>()};
  return [rules](std::string_view text) { return normalized(text, rules); };
}

Normalizer strip_normalizer(const json& settings) {
  return [left = settings.at("strip_left").get<bool>(),
          right = settings.at("strip_right").get<bool>()](std::string_view text) {
    if (left) text = without_leading_space(text);
    return std::string(right ? without_trailing_space(text) : text);
  };
}

Normalizer one_normalizer(const json& settings) {
  static const std::map<std::string, int> forms = {{"NFC", UTF8PROC_COMPOSE},
                                                   {"NFD", UTF8PROC_DECOMPOSE},
                                                   {"NFKC", UTF8PROC_COMPOSE | UTF8PROC_COMPAT},
                                                   {"NFKD", UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT}};
  const std::string type = type_in(settings);
  if (forms.contains(type)) return unicode_form(forms.at(type));
  if (type == "Lowercase") return in_lower_case;
  if (type == "BertNormalizer") return bert_normalizer(settings);
  if (type == "Strip") return strip_normalizer(settings);
  if (type == "Precompiled") {
    return CharacterMap(settings.at("precompiled_charsmap").get<std::string>());
  }
  if (type == "Prepend") {
    return [prefix = settings.at("prepend").get<std::string>()](std::string_view text) {
      return text.empty() ? std::string() : prefix + std::string(text);
    };
  }
  if (type != "Replace") fail_unsupported("type", type);
  return [pattern = Pattern::from_json(settings.at("pattern")),
          content = settings.at("content").get<std::string>()](std::string_view text) {
    return pattern.replace_all(text, content);
  };
}

}  // namespace

Normalizer make_normalizer(const json& settings) {
  std::vector<Normalizer> steps;
  for (const json* const step : components_in(settings, "normalizers")) {
    steps.push_back(one_normalizer(*step));
  }
  if (steps.empty()) return {};
  return [steps = std::move(steps)](std::string_view text) {
    std::string result(text);
    for (const Normalizer& step : steps) {
      result = step(result);
      check_growth(text.size(), result.size());
    }
    return result;
  };
}

}  // namespace tactus::detail
