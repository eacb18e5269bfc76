#include "tactus/tokenizers/wordpiece.h"

#include "support/workspace.h"

namespace tactus::test {

TEST_CASE_METHOD(Workspace, "a learnt vocabulary covers its corpus, within its size") {
  const Strings texts = {small_corpus(100), "Zoë"};
  const WordPiece roomy = WordPiece::learn(texts, 1000);
  CHECK(roomy.encode("The garden").size() == 2);
  CHECK(roomy.decode(roomy.encode("Zoë purrs, gardens")) == "zoe purrs , gardens");
  CHECK(roomy.files() == WordPiece::learn(texts, 1000).files());

  const WordPiece tight = WordPiece::learn(texts, 50, /*lowercase=*/false);
  CHECK(tight.size() == 50);
  CHECK(tight.encode("the").size() == 1);
  CHECK(tight.decode(tight.encode("Zoë beside")) == "Zoë beside");
  CHECK(WordPiece::learn(texts, 16).size() == 16);
}

TEST_CASE_METHOD(Workspace,
                 "casing comes from the tokenizer's config, or else from the vocabulary") {
  const std::string special = "\xEF\xBB\xBF[PAD]\r\n[UNK]\r\n[CLS]\r\n[SEP]\r\n[MASK]\r\n";
  using WordIds = std::vector<TokenId>;
  write("vocab.txt", special + "cat\r\n\r\n");
  CHECK(WordPiece::load("vocab.txt").size() == 6);
  CHECK(WordPiece::load("vocab.txt").encode("Cat") == WordIds{5});

  write("vocab.txt", special + "cat\nCat");
  CHECK(WordPiece::load("vocab.txt").encode("Cat") == WordIds{6});
  write("tokenizer_config.json", R"({"do_lower_case": true})");
  CHECK(WordPiece::load("vocab.txt").encode("Cat") == WordIds{5});
  CHECK(WordPiece::load("vocab.txt", false).encode("Cat") == WordIds{6});
}

TEST_CASE_METHOD(Workspace, "the special tokens that a vocabulary lacks are appended") {
  write("vocab.txt", "[UNK]\ncat\n[SEP]\n");
  const WordPiece tokenizer = WordPiece::load("vocab.txt");
  CHECK(tokenizer.encode("cat [MASK] [SEP]") == std::vector<TokenId>{1, 5, 2});
  CHECK(tokenizer.files().at("vocab.txt") == "[UNK]\ncat\n[SEP]\n[PAD]\n[CLS]\n[MASK]\n");
}

TEST_CASE_METHOD(Workspace, "added_tokens.json extends a vocab.txt, and may leave no gap") {
  write("vocab.txt", "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\ncat\n##s\n");
  write("added_tokens.json", R"({"dog": 8, "<E>": 7})");
  write("special_tokens_map.json", R"({"additional_special_tokens": ["<E>"]})");
  CHECK(WordPiece::load("vocab.txt").encode("<E>DOG cats <e>") ==
        std::vector<TokenId>{7, 8, 5, 6, 1, 1, 1});
  write("added_tokens.json", R"({"dog": 9})");
  CHECK_THAT(input_error_of([] { WordPiece::load("vocab.txt"); }),
             ContainsSubstring("added_tokens.json: the added token \"dog\" cannot have the id 9"));
}

}  // namespace tactus::test
