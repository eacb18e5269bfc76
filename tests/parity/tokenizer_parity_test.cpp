// The golden values come from make_tokenizer_golden.py.
#include <utf8proc.h>
#include <zlib.h>

#include "core/json.h"
#include "core/text_file.h"
#include "support/tensors.h"
#include "tactus/tokenizers/wordpiece.h"
#include "text/tokenizers/vocabulary.h"
#include "text/tokenizers/word_splitter.h"

namespace tactus::test {
namespace {

nlohmann::json tokenizer_golden() {
  return detail::read_json_object(source_folder() / "tests/parity/golden/tokenizer.json");
}

std::uint32_t crc_of(const std::string& text) {
  return static_cast<std::uint32_t>(
      crc32_z(0, reinterpret_cast<const Bytef*>(text.data()), text.size()));
}

std::string between_letters(std::int32_t code) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  return "a" + std::string(bytes.data(), bytes.data() + utf8proc_encode_char(code, bytes.data())) +
         "b";
}

}  // namespace

TEST_CASE("WordPiece gives Hugging Face's ids for accents, CJK, emoji and control characters") {
  const std::string casing = GENERATE("cased", "uncased");
  const nlohmann::json golden = tokenizer_golden();
  const WordPiece tokenizer(golden["vocabulary"], casing == "uncased");
  for (std::size_t i = 0; i < golden["texts"].size(); ++i) {
    const std::string text = golden["texts"][i];
    CAPTURE(casing, text);
    CHECK(tokenizer.encode(text) == golden[casing]["ids"][i].get<std::vector<TokenId>>());
  }
}

TEST_CASE("every character of Unicode is cleaned and split as Hugging Face does") {
  const std::string casing = GENERATE("cased", "uncased");
  const nlohmann::json golden = tokenizer_golden();
  for (std::int32_t plane = 0; plane < 17; ++plane) {
    std::string words;
    for (std::int32_t code = plane << 16; code < (plane + 1) << 16; ++code) {
      if (code >= 0xD800 && code < 0xE000) continue;
      detail::split_words(between_letters(code), {casing == "uncased"},
                          [&](std::string_view word) { words.append(word) += ' '; });
      words += '\n';
    }
    CAPTURE(casing, plane);
    CHECK(crc_of(words) == golden[casing]["planes"][plane].get<std::uint32_t>());
  }
}

TEST_CASE("WordPiece gives Hugging Face's ids on all of WikiText-2") {
  const std::string casing = GENERATE("cased", "uncased");
  const std::string file = GENERATE("wiki.valid.raw", "wiki.test.raw");
  const WordPiece tokenizer =
      WordPiece::load(shared_data("vocab/bert-base-" + casing + "-vocab.txt"));
  std::string ids;
  detail::for_each_line(shared_data("wikitext-2/" + file), [&](std::string_view line) {
    for (const TokenId id : tokenizer.encode(line)) ids += std::to_string(id) + ' ';
    ids += '\n';
  });
  CAPTURE(casing, file);
  CHECK(crc_of(ids) == tokenizer_golden()[casing]["wikitext"][file].get<std::uint32_t>());
}

TEST_CASE(
    "added tokens and the normalizer's settings give Hugging Face's ids, also once saved again") {
  const nlohmann::json golden = tokenizer_golden();
  nlohmann::json variant = golden["settings"][GENERATE(0, 1, 2)];
  for (std::size_t id = 0; id < golden["vocabulary"].size(); ++id) {
    variant["files"]["tokenizer.json"]["model"]["vocab"]
           [golden["vocabulary"][id].get<std::string>()] = id;
  }
  detail::ModelDescription theirs;
  for (const auto& [name, contents] : variant["files"].items()) {
    theirs.add(name, {name, contents.dump()});
  }
  const WordPiece tokenizer(detail::read_vocabulary(theirs));
  detail::ModelDescription ours;
  for (const auto& [name, contents] : tokenizer.files()) ours.add(name, {name, contents});
  const WordPiece reloaded(detail::read_vocabulary(ours));

  Strings texts = golden["texts"];
  for (const nlohmann::json& text : golden["added_texts"]) texts.push_back(text);
  for (std::size_t i = 0; i < texts.size(); ++i) {
    CAPTURE(variant["files"]["tokenizer_config.json"], texts[i]);
    CHECK(tokenizer.encode(texts[i]) == variant["ids"][i].get<std::vector<TokenId>>());
    CHECK(reloaded.encode(texts[i]) == tokenizer.encode(texts[i]));
  }
}

}  // namespace tactus::test
