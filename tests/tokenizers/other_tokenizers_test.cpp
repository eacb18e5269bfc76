#include <catch2/generators/catch_generators.hpp>
#include <nlohmann/json.hpp>

#include "core/strings.h"
#include "support/libraries.h"
#include "support/workspace.h"
#include "tactus/tokenizers/iupac.h"
#include "tactus/tokenizers/sentencepiece.h"
#include "tactus/tokenizers/token_ids.h"

namespace tactus::test {

using TokenList = std::vector<TokenId>;

TEST_CASE("iupac has TAPE's ids") {
  const Iupac tokenizer;
  CHECK(tokenizer.size() == 30);
  CHECK(tokenizer.encode("<pad><mask><cls><sep><unk>") == TokenList{0, 1, 2, 3, 4});
  CHECK(tokenizer.encode("A i\nKz") == TokenList{5, 13, 14, 29});
  CHECK(tokenizer.encode("J*é[MASK]") == TokenList{4, 4, 4, 1});
  CHECK(tokenizer.decode(tokenizer.encode("mkv<mask>")) == "MKV<mask>");
}

TEST_CASE("ids are range-checked, and special tokens without one are appended") {
  const TokenIds tokenizer({.vocab_size = 10, .pad_id = 0, .cls_id = 7});
  CHECK(tokenizer.size() == 12);
  CHECK(tokenizer.encode(" 3\t7 [MASK]") == TokenList{3, 7, 11});
  CHECK_THAT(input_error_of([&] { tokenizer.encode("3 12"); }),
             ContainsSubstring("\"12\" is not a token id"));
  CHECK_THAT(input_error_of([] { const TokenIds wrong({.vocab_size = 10, .mask_id = 10}); }),
             ContainsSubstring("mask_id: expected an id below vocab_size"));
}

// The golden files come from make_sentencepiece_golden.py.
TEST_CASE(
    "a SentencePiece model gives the library's ids, and gets the special tokens that it lacks") {
  needs_sentencepiece();
  const fs::path stem =
      source_folder() / "tests/parity/golden/sentencepiece" / GENERATE("bpe", "unigram");
  const SentencePiece tokenizer(contents_of(stem.string() + ".model"), stem);
  const auto golden = nlohmann::json::parse(contents_of(stem.string() + ".json"));
  for (const auto& [text, ids] : golden.items()) {
    CHECK(tokenizer.encode(text) == ids.get<TokenList>());
  }
  CHECK(tokenizer.size() == 102);
  CHECK(tokenizer.special().start == 1);
  CHECK(tokenizer.encode("[PAD][MASK]") == TokenList{100, 101});
  CHECK_THAT(input_error_of([] { const SentencePiece wrong("junk", "a.model"); }),
             ContainsSubstring("a.model: not a valid SentencePiece model"));
}

TEST_CASE("SentencePiece learns a model of the size asked for") {
  needs_sentencepiece();
  using enum SentencePieceOptions::Method;
  const Strings texts = detail::split(small_corpus(200), '\n');
  const SentencePiece tokenizer(SentencePiece::learn(texts, GENERATE(Unigram, Bpe), 40), "learnt");
  CHECK(tokenizer.size() == 40);
  const TokenList ids = tokenizer.encode("the garden [MASK] sleeps");
  CHECK(tokenizer.decode(ids) == "the garden [MASK] sleeps");
  CHECK(std::ranges::count_if(ids, [&](TokenId id) { return !tokenizer.continues_word(id); }) == 4);
}

}  // namespace tactus::test
