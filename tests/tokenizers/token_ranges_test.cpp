// The golden values come from tests/parity/make_offset_golden.py.
#include "text/tokenizers/token_ranges.h"

#include "core/json.h"
#include "support/workspace.h"
#include "tactus/tokenizers/json_tokenizer.h"

namespace tactus::test {

TEST_CASE("each kind of tokenizer's tokens are found where Hugging Face has them") {
  const fs::path folder = source_folder() / "tests/parity/golden";
  const nlohmann::json golden = detail::read_json_object(folder / "offsets.json");
  REQUIRE(golden["ranges"].size() == names_in(folder / "pipelines").size());
  for (const auto& [file, by_text] : golden["ranges"].items()) {
    const JsonTokenizer tokenizer = JsonTokenizer::load(folder / "pipelines" / file);
    for (std::size_t i = 0; i < by_text.size(); ++i) {
      const std::string text = golden["texts"][i];
      const std::vector<TokenId> ids = tokenizer.encode(text);
      const std::vector<detail::TextRange> ranges = detail::token_ranges(text, ids, tokenizer);
      REQUIRE(ranges.size() == by_text[i].size());
      for (std::size_t token = 0; token < ids.size(); ++token) {
        const auto [begin, end] = by_text[i][token].get<std::pair<std::size_t, std::size_t>>();
        const std::string theirs = text.substr(begin, end - begin);
        // Hugging Face gives a lone mark for a space the character after it.
        const std::string spelt = tokenizer.token(ids[token]);
        if (theirs.empty() || theirs == "\u00AD" || spelt == "▁" || spelt == "Ġ") continue;
        CAPTURE(file, i, token, theirs);
        CHECK(std::pair(ranges[token].begin, ranges[token].end) == std::pair(begin, end));
      }
    }
  }
}

}  // namespace tactus::test
