#include "text/templates/answers.h"

#include <algorithm>
#include <array>
#include <optional>

#include "text/templates/access.h"
#include "text/templates/failure.h"
#include "text/templates/operators.h"
#include "text/templates/text.h"

namespace tactus::detail::jinja {
namespace {

using Range = std::pair<std::size_t, std::size_t>;

/// The size of a marker such as `<|im_end|>` or `[EOT]` that begins `text`, with any white space
/// before it. Zero if there is none.
std::size_t leading_marker(std::string_view text) {
  const std::string_view rest = strip_left(text);
  if (!rest.starts_with('<') && !rest.starts_with('[')) return 0;
  const std::size_t last = rest.find_first_of(rest[0] == '<' ? ">\n" : "]\n");
  if (last == std::string_view::npos || rest[last] == '\n') return 0;
  return text.size() - rest.size() + last + 1;
}

std::vector<std::size_t> assistant_turns(const AnswerSearch& search) {
  std::vector<std::size_t> turns;
  for (std::size_t turn = 0; turn < search.messages.size(); ++turn) {
    const Value role = item_of(search.arena, search.messages[turn], Value::string("role"));
    if (are_equal(search.arena, role, Value::string("assistant"))) turns.push_back(turn);
  }
  return turns;
}

bool is_wanted(const AnswerSearch& search, std::size_t turn) {
  return search.is_learnt.empty() || search.is_learnt.at(turn);
}

/// Each answer takes up to three more renderings, so the time grows with the square of the turns.
void check_affordable(const Output& output, std::size_t answers) {
  if (3 * answers * (output.steps + (output.text.size() / 16)) <= kMostStepsForAnswers) return;
  throw Failure("finding the " + std::to_string(answers) +
                " answers of this chat would take more than " +
                std::to_string(kMostStepsForAnswers) +
                R"( steps; split it, or set tokenizer.template = "chatml", which marks them)");
}

class AnswerFinder {
 public:
  explicit AnswerFinder(const AnswerSearch& search)
      : search_(search),
        arena_(search.arena),
        messages_(search.messages),
        text_(search.output.text),
        eos_token_(search.eos_token) {
    for (std::size_t n = 0; probe_.empty() || find_text(text_, probe_) < text_.size(); ++n) {
      arena_.scan(text_);
      probe_ = "Probe" + std::to_string(n) + "Text";
    }
  }

  std::vector<Range> run() {
    std::vector<Range> answers;
    const std::vector<std::size_t> turns = assistant_turns(search_);
    check_affordable(search_.output, turns.size());
    for (const std::size_t turn : turns) {
      if (!is_wanted(search_, turn)) continue;
      const std::optional<std::size_t> start = end_of_prompt(turn);
      std::optional<Range> range = by_replacement(turn, start);
      if (!range && start) range = by_prefix(turn, *start);
      if (!range || (!answers.empty() && range->first < answers.back().second)) {
        throw Failure("cannot tell which text is the assistant's in message " +
                      std::to_string(turn + 1) +
                      "; mark the answers with {% generation %} and {% endgeneration %}");
      }
      if (range->first < range->second) answers.push_back(*range);
    }
    return answers;
  }

 private:
  Value field(std::size_t turn, std::string_view name) const {
    return item_of(arena_, messages_[turn], Value::string(name));
  }

  /// A template may refuse a changed chat, which only rules out one way of searching.
  std::optional<std::string> try_render(Value::Items messages, bool add_generation_prompt) const {
    try {
      return search_.render(messages, add_generation_prompt).text;
    } catch (const Failure&) {
      return {};
    }
  }

  /// Where the model would begin to write, if the text has the very prompt that it would be given.
  std::optional<std::size_t> end_of_prompt(std::size_t turn) const {
    const auto prompt = try_render(messages_.first(turn), true);
    if (!prompt || !text_.starts_with(*prompt)) return {};
    return prompt->size();
  }

  /// The first `count` messages, with one of them saying only the probe.
  std::vector<Value> with_probe(std::size_t turn, std::size_t count) const {
    Value content = Value::string(probe_);
    if (field(turn, "content").is(Kind::List)) {
      const std::array part = {Value::string("type"), Value::string("text"), Value::string("text"),
                               content};
      content = arena_.collection(Kind::List, std::array{arena_.collection(Kind::Dict, part)});
    }
    std::vector<Value> entries;
    for (const Value& pair : pairs_of(arena_, messages_[turn])) {
      const std::string_view key = pair.items()[0].as_string();
      if (key == "role" || key == "name" || key == "tool_call_id") {
        set_entry(arena_, entries, pair.items()[0], pair.items()[1]);
      }
    }
    set_entry(arena_, entries, Value::string("content"), content);
    std::vector<Value> messages(messages_.begin(), messages_.first(count).end());
    messages[turn] = arena_.collection(Kind::Dict, entries);
    return messages;
  }

  struct Surroundings {
    std::string before;
    std::string after;
  };

  std::optional<Surroundings> around_probe(std::size_t turn, std::size_t count) const {
    const auto text = try_render(with_probe(turn, count), false);
    if (!text) return {};
    const std::size_t at = text->find(probe_);
    if (at == std::string::npos || at != text->rfind(probe_)) return {};
    return Surroundings{text->substr(0, at), text->substr(at + probe_.size())};
  }

  /// How much of what follows an answer closes it. `ending` follows it when the chat stops there.
  std::optional<std::size_t> closing_size(std::string_view after, std::string_view ending) const {
    if (const std::size_t eos = find_text(ending, eos_token_);
        !eos_token_.empty() && eos != std::string_view::npos) {
      const std::string_view closing = ending.substr(0, eos + eos_token_.size());
      if (after.starts_with(closing)) return closing.size();
    }
    if (leading_marker(ending) > 0 && leading_marker(after) > 0) return leading_marker(after);
    if (strip_left(ending).empty()) return after.starts_with(ending) ? ending.size() : 0;
    return {};
  }

  /// The answer is what changes when the message is replaced. The chat keeps its shape, so this
  /// holds for templates that treat the last turn differently.
  std::optional<Range> by_replacement(std::size_t turn, std::optional<std::size_t> start) const {
    const bool is_last = turn + 1 == messages_.size();
    const auto whole = around_probe(turn, messages_.size());
    const auto shortened = is_last ? whole : around_probe(turn, turn + 1);
    if (!whole || !shortened) return {};
    if (!start) {
      // A space belongs to the token of the word after it.
      const std::size_t size = whole->before.find_last_not_of(' ') + 1;
      if (!text_.starts_with(std::string_view(whole->before).substr(0, size))) return {};
      start = size;
    }
    const auto closing = closing_size(whole->after, shortened->after);
    if (!closing) return {};
    const std::string_view rest = std::string_view(whole->after).substr(*closing);
    if (!text_.substr(*start).ends_with(rest)) return {};
    const std::size_t end = text_.size() - rest.size();
    if (!is_last && field(turn, "tool_calls").is_true() && reaches_next(turn, end)) return {};
    return Range{*start, end};
  }

  /// Some templates print a tool's result as a part of the turn that called it.
  bool reaches_next(std::size_t turn, std::size_t end) const {
    const auto next = try_render(with_probe(turn + 1, messages_.size()), false);
    return !next || !next->starts_with(text_.substr(0, end));
  }

  /// The answer is what the message adds to the chat before it.
  std::optional<Range> by_prefix(std::size_t turn, std::size_t start) const {
    const auto through = try_render(messages_.first(turn + 1), false);
    if (!through || !text_.starts_with(*through)) return {};
    const std::string_view turns = strip_right(*through);
    if (turns.size() <= start) return {};
    // A template that ignores add_generation_prompt may have opened the next turn already.
    const bool is_closed = (!eos_token_.empty() && turns.ends_with(eos_token_)) ||
                           try_render(messages_.first(turn + 1), true) != through;
    if (!is_closed) return {};
    return Range{start, turns.size()};
  }

  const AnswerSearch& search_;
  Arena& arena_;
  Value::Items messages_;
  std::string_view text_;
  std::string_view eos_token_;
  /// A word that the text does not have.
  std::string probe_;
};

}  // namespace

AnswerSearch::Ranges AnswerSearch::by_comparison() const { return AnswerFinder(*this).run(); }

AnswerSearch::Ranges AnswerSearch::among_blocks() const {
  const Ranges& blocks = output.generated;
  const std::vector<std::size_t> turns = assistant_turns(*this);
  const auto wanted = [this](std::size_t turn) { return is_wanted(*this, turn); };
  if (std::ranges::all_of(turns, wanted)) return blocks;
  if (std::ranges::none_of(turns, wanted)) return {};
  const bool has_one_each = blocks.size() == turns.size();
  if (!has_one_each) check_affordable(output, turns.size());
  Ranges kept;
  for (std::size_t i = 0, block = 0; i < turns.size(); ++i) {
    std::size_t end = blocks.size();
    if (i + 1 < turns.size()) {
      // Otherwise a turn's blocks are those that the chat has before the next answer.
      end = has_one_each ? i + 1 : render(messages.first(turns[i + 1]), false).generated.size();
    }
    for (; block < std::min(end, blocks.size()); ++block) {
      if (wanted(turns[i])) kept.push_back(blocks[block]);
    }
  }
  return kept;
}

}  // namespace tactus::detail::jinja
