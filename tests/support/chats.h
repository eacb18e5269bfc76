#pragma once

#include "support/written_text.h"
#include "tactus/data/text_dataset.h"

namespace tactus::test {

/// It writes "u:Hi$a:Hello$", where $ is the end token.
inline constexpr const char* kTurns =
    "{% if tools %}{{ tools | tojson }}{% endif %}{% for m in messages %}"
    "{% if m.role == 'robot' %}{{ raise_exception('no robots') }}{% endif %}"
    "{{ m.role[0] + ':' + (m.content or '') }}{% for c in m.tool_calls or [] %}"
    "{{ c.function.name }}{{ c.function.arguments | tojson }}{% endfor %}{{ eos_token }}{% endfor "
    "%}"
    "{% if add_generation_prompt %}a:{% endif %}";

inline JsonTokenizer with_turns(const JsonTokenizer& tokenizer = byte_tokenizer(),
                                const std::string& source = kTurns) {
  write("turns.jinja", source);
  return tokenizer.with_chat_template("turns.jinja");
}

inline TextDatasetOptions chat_file(const std::string& rows) {
  write("c.jsonl", rows);
  return {.files = {"c.jsonl"}, .max_length = 2000, .format = FileFormat::Chat};
}

/// As shown_samples(), with $ for the end token.
inline Strings briefly(const Dataset& data, const Tokenizer& tokenizer) {
  Strings samples = shown_samples(whole_batch(data), tokenizer);
  const std::string end = tokenizer.token(tokenizer.end_of_text());
  for (std::string& text : samples) {
    while (text.find(end) != std::string::npos) text.replace(text.find(end), end.size(), "$");
  }
  return samples;
}

inline Strings chats_in(const TextDatasetOptions& options,
                        const Tokenizer& tokenizer = with_turns()) {
  return briefly(TextDataset(options, tokenizer, Targets::NextToken), tokenizer);
}

}  // namespace tactus::test
