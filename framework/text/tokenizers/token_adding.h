#pragma once

#include <string>
#include <vector>

#include "tactus/config/options.h"
#include "tactus/tokenizers/json_tokenizer.h"

// Giving a vocabulary more tokens. Those that it has keep their ids.
namespace tactus::detail {

void declare_added_tokens(OptionSet& options, std::vector<std::string>& tokens);

/// Whether a token is spelt as `<|this|>`, which makes an added one special.
bool is_spelt_as_special(std::string_view token);

/// The same tokenizer, which keeps each of `words` and `special` whole, and has `eos_token` as its
/// end token unless that is empty.
JsonTokenizer with_tokens(const JsonTokenizer& tokenizer, const std::vector<std::string>& words,
                          const std::vector<std::string>& special, const std::string& eos_token);

}  // namespace tactus::detail
