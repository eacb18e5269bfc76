#include <algorithm>
#include <cctype>

#include "text/tokenizers/pipeline/byte_level.h"
#include "text/tokenizers/pipeline/components.h"
#include "text/tokenizers/pipeline/metaspace.h"
#include "text/tokenizers/pipeline/pattern.h"
#include "text/tokenizers/word_splitter.h"

namespace tactus::detail {
namespace {

using nlohmann::json;

constexpr std::string_view kGpt2Words =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

// What becomes of the delimiters, by Hugging Face's names.
enum class Behavior : std::uint8_t {
  Removed,
  Isolated,
  MergedWithPrevious,
  MergedWithNext,
  Contiguous
};

Behavior behavior_named(const std::string& name) {
  constexpr std::array kNames = {"Removed", "Isolated", "MergedWithPrevious", "MergedWithNext",
                                 "Contiguous"};
  const auto* const found = std::ranges::find(kNames, name);
  if (found == kNames.end()) fail_unsupported("behavior", name);
  return static_cast<Behavior>(found - kNames.begin());
}

// Is told the stretches of a span in order, and joins them into words.
class WordJoiner {
 public:
  WordJoiner(TextSpan span, Behavior behavior, const SpanVisitor& visit)
      : span_(span), behavior_(behavior), visit_(visit) {}

  void add_until(std::size_t end, bool is_delimiter) {
    if (!continues_word(is_delimiter)) end_word();
    end_ = end;
    if (is_delimiter && behavior_ == Behavior::Removed) begin_ = end;
    was_delimiter_ = is_delimiter;
  }

  void end_word() {
    if (begin_ < end_) {
      visit_({span_.text.substr(begin_, end_ - begin_), span_.is_first && begin_ == 0});
    }
    begin_ = end_;
  }

  std::size_t end() const { return end_; }

 private:
  bool continues_word(bool is_delimiter) const {
    if (behavior_ == Behavior::MergedWithPrevious) return is_delimiter && !was_delimiter_;
    if (behavior_ == Behavior::MergedWithNext) return !is_delimiter && was_delimiter_;
    return behavior_ == Behavior::Contiguous && is_delimiter == was_delimiter_;
  }

  TextSpan span_;
  Behavior behavior_;
  const SpanVisitor& visit_;
  std::size_t begin_ = 0, end_ = 0;
  bool was_delimiter_ = false;
};

// If `inverts`, the delimiters are what lies between the matches.
PreTokenizer split_by_pattern(Pattern pattern, Behavior behavior, bool inverts = false) {
  return
      [pattern = std::move(pattern), behavior, inverts](TextSpan span, const SpanVisitor& visit) {
        WordJoiner words(span, behavior, visit);
        pattern.for_each_match(span.text, [&](std::size_t begin, std::size_t end) {
          if (words.end() < begin) words.add_until(begin, inverts);
          words.add_until(end, !inverts);
        });
        if (words.end() < span.text.size()) words.add_until(span.text.size(), inverts);
        words.end_word();
      };
}

template <class Predicate>
void split_by_character(TextSpan span, Predicate is_delimiter, Behavior behavior,
                        const SpanVisitor& visit) {
  WordJoiner words(span, behavior, visit);
  for (std::size_t at = 0; at < span.text.size();) {
    const Character character = first_character(span.text.substr(at));
    if (is_delimiter(character.code)) {
      if (words.end() < at) words.add_until(at, false);
      words.add_until(at + character.size, true);
    }
    at += character.size;
  }
  if (words.end() < span.text.size()) words.add_until(span.text.size(), false);
  words.end_word();
}

void split_at_white_space(TextSpan span, const SpanVisitor& visit) {
  split_by_character(span, is_white_space, Behavior::Removed, visit);
}

void split_as_bert(TextSpan span, const SpanVisitor& visit) {
  split_at_white_space(span, [&](TextSpan word) {
    if (std::ranges::all_of(
            word.text, [](unsigned char byte) { return byte < 0x80 && std::isalnum(byte) != 0; })) {
      visit(word);
      return;
    }
    for (const std::string& part : split_at_punctuation(word.text, /*splits_ideographs=*/false)) {
      visit({part, std::exchange(word.is_first, false)});
    }
  });
}

PreTokenizer digits(const json& settings) {
  const auto is_numeric = [](std::int32_t code) {
    const utf8proc_category_t category = utf8proc_category(code);
    return category >= UTF8PROC_CATEGORY_ND && category <= UTF8PROC_CATEGORY_NO;
  };
  const Behavior behavior =
      settings.at("individual_digits").get<bool>() ? Behavior::Isolated : Behavior::Contiguous;
  return [=](TextSpan span, const SpanVisitor& visit) {
    split_by_character(span, is_numeric, behavior, visit);
  };
}

void keep_whole(TextSpan span, const SpanVisitor& visit) { visit(span); }

PreTokenizer byte_level(const json& settings) {
  const PreTokenizer split = setting_or(settings, "use_regex", true)
                                 ? split_by_pattern(Pattern::regex(kGpt2Words), Behavior::Isolated)
                                 : keep_whole;
  return [split, adds_space = settings.at("add_prefix_space").get<bool>()](
             TextSpan span, const SpanVisitor& visit) {
    std::string spaced;
    if (adds_space && !span.text.starts_with(' ')) span.text = spaced.append(" ").append(span.text);
    std::string spelling;
    split(span, [&](TextSpan word) {
      spelling.clear();
      append_byte_level(word.text, spelling);
      visit({spelling, word.is_first});
    });
  };
}

PreTokenizer metaspace(const json& settings) {
  const Metaspace own(settings);
  return [mark = own.mark, before_all = own.prepend_scheme == "always",
          before_first = own.prepend_scheme == "first",
          splits = setting_or(settings, "split", true)](TextSpan span, const SpanVisitor& visit) {
    const bool has_mark = span.text.starts_with(' ') || span.text.starts_with(mark);
    std::string marked = !has_mark && (before_all || (before_first && span.is_first)) ? mark : "";
    for (const char byte : span.text) {
      marked += byte == ' ' ? std::string_view(mark) : std::string_view(&byte, 1);
    }
    const auto is_mark = [&, code = first_character(mark).code](std::int32_t each) {
      return splits && each == code;
    };
    split_by_character({marked, span.is_first}, is_mark, Behavior::MergedWithNext, visit);
  };
}

PreTokenizer one_pre_tokenizer(const json& settings) {
  const std::string type = type_in(settings);
  if (type == "ByteLevel") return byte_level(settings);
  if (type == "Metaspace") return metaspace(settings);
  if (type == "Digits") return digits(settings);
  if (type == "WhitespaceSplit") return split_at_white_space;
  if (type == "BertPreTokenizer") return split_as_bert;
  if (type != "Split") fail_unsupported("type", type);
  return split_by_pattern(Pattern::from_json(settings.at("pattern")),
                          behavior_named(settings.at("behavior").get<std::string>()),
                          settings.at("invert").get<bool>());
}

}  // namespace

PreTokenizer make_pre_tokenizer(const json& settings) {
  PreTokenizer all;
  bool has_byte_level = false;
  for (const json* const step : components_in(settings, "pretokenizers")) {
    // Each would double the length of what the one before wrote.
    if (type_in(*step) == "ByteLevel" && std::exchange(has_byte_level, true)) {
      throw InputError("a second ByteLevel step is not supported");
    }
    if (!all) {
      all = one_pre_tokenizer(*step);
      continue;
    }
    all = [earlier = std::move(all), last = one_pre_tokenizer(*step)](TextSpan span,
                                                                      const SpanVisitor& visit) {
      earlier(span, [&](TextSpan word) { last(word, visit); });
    };
  }
  return all ? all : keep_whole;
}

}  // namespace tactus::detail
