#include "text/tokenizers/pipeline/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <cctype>
#include <format>

#include "text/tokenizers/pipeline/characters.h"
#include "text/tokenizers/pipeline/settings.h"

namespace tactus::detail {
namespace {

std::string pcre2_message(int error) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(error, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

// The syntax at the start of `rest` that Oniguruma and PCRE2 do not agree on, if there is any.
std::string_view ambiguous_syntax(std::string_view rest, bool in_class) {
  if (rest[0] == '\\') {
    const bool is_named = rest.size() > 1 && std::isalnum(static_cast<unsigned char>(rest[1])) != 0;
    return is_named && std::string_view("pPsSdDrntf").find(rest[1]) == std::string_view::npos
               ? rest.substr(0, 2)
               : "";
  }
  if (in_class) return rest[0] == '[' || rest.starts_with("&&") ? rest.substr(0, 2) : "";
  if (rest.starts_with("(?")) {
    for (const char* const known : {"(?:", "(?i:", "(?=", "(?!", "(?<=", "(?<!", "(?>"}) {
      if (rest.starts_with(known)) return "";
    }
    return rest.substr(0, 3);
  }
  if (rest[0] == '{') {
    const std::string_view after = rest.substr(std::min(rest.find('}'), rest.size()));
    return after.starts_with("}+") || after.starts_with("}?") ? after.substr(0, 2) : "";
  }
  return rest.starts_with("(*") || rest.starts_with("[]") || rest.starts_with("[^]")
             ? rest.substr(0, 2)
             : "";
}

std::string for_pcre2(std::string_view source) {
  std::string translated;
  bool in_class = false;
  for (std::string_view rest = source; !rest.empty();) {
    if (const std::string_view part = ambiguous_syntax(rest, in_class); !part.empty()) {
      throw InputError(
          std::format("the pattern {} uses {}, which is not supported", excerpt(source), part));
    }
    std::string_view step = rest.substr(0, rest[0] == '\\' ? 2 : 1);
    if (step == "\\p" || step == "\\P") {
      step = rest.substr(0, std::min(rest.find('}'), rest.size()) + 1);
    }
    in_class = step == "[" || (in_class && step != "]");
    // PCRE2's own \s also takes the Mongolian vowel separator.
    if (step == "\\s" || step == "\\S") {
      translated += step == "\\s" ? "\\p{White_Space}" : "\\P{White_Space}";
    } else {
      translated += step;
    }
    rest.remove_prefix(step.size());
  }
  return translated;
}

}  // namespace

struct Pattern::Compiled {
  std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> code;
};

Pattern::Pattern(const std::string& source, std::uint32_t options) {
  int error = 0;
  PCRE2_SIZE place = 0;
  pcre2_code* const code = pcre2_compile(reinterpret_cast<PCRE2_SPTR>(source.data()), source.size(),
                                         options | PCRE2_UTF, &error, &place, nullptr);
  compiled_ = std::make_shared<Compiled>(Compiled{{code, pcre2_code_free}});
  if (code == nullptr) {
    throw InputError(
        std::format("the pattern {} is wrong: {}", excerpt(source), pcre2_message(error)));
  }
  pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
}

Pattern Pattern::regex(std::string_view source) {
  return {for_pcre2(source), PCRE2_UCP | PCRE2_MULTILINE};
}

Pattern Pattern::literal(std::string_view text) { return {std::string(text), PCRE2_LITERAL}; }

Pattern Pattern::from_json(const nlohmann::json& settings) {
  return settings.contains("String") ? literal(settings["String"].get<std::string>())
                                     : regex(settings.at("Regex").get<std::string>());
}

void Pattern::for_each_match(std::string_view text,
                             const std::function<void(std::size_t, std::size_t)>& visit) const {
  if (text.empty()) return;
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  const PCRE2_SIZE* const bounds = pcre2_get_ovector_pointer(match.get());
  std::size_t last_end = std::string_view::npos;
  for (std::size_t from = 0; from <= text.size();) {
    const int result = pcre2_match(compiled_->code.get(), reinterpret_cast<PCRE2_SPTR>(text.data()),
                                   text.size(), from, PCRE2_NO_UTF_CHECK, match.get(), nullptr);
    if (result == PCRE2_ERROR_NOMATCH) return;
    if (result < 0) throw InputError("the tokenizer's pattern gave up: " + pcre2_message(result));
    if (bounds[1] == last_end) {
      // An empty match does not count where another match has just ended.
      from += from < text.size() ? first_character(text.substr(from)).size : 1;
      continue;
    }
    from = last_end = bounds[1];
    visit(bounds[0], bounds[1]);
  }
}

std::string Pattern::replace_all(std::string_view text, std::string_view replacement) const {
  std::string result;
  std::size_t copied = 0;
  for_each_match(text, [&](std::size_t begin, std::size_t end) {
    result.append(text.substr(copied, begin - copied)).append(replacement);
    check_growth(text.size(), result.size());
    copied = end;
  });
  return result.append(text.substr(copied));
}

}  // namespace tactus::detail
