#include "tactus/data/wordpiece.h"

#include "support/tensors.h"

namespace tactus::test {

TEST_CASE_METHOD(Workspace, "a learnt vocabulary covers its corpus, within its size") {
  write("a.txt", small_corpus(100) + "Zoë\n");
  const WordPiece roomy = WordPiece::train({"a.txt"}, 1000);
  CHECK(roomy.encode("The garden").size() == 2);
  CHECK(roomy.decode(roomy.encode("Zoë purrs, gardens")) == "zoe purrs , gardens");
  CHECK(roomy.files() == WordPiece::train({"a.txt"}, 1000).files());

  const WordPiece tight = WordPiece::train({"a.txt"}, 50, /*lowercase=*/false);
  CHECK(tight.size() == 50);
  CHECK(tight.encode("the").size() == 1);
  CHECK(tight.decode(tight.encode("Zoë beside")) == "Zoë beside");
  CHECK(WordPiece::train({"a.txt"}, 16).size() == 16);
}

TEST_CASE_METHOD(Workspace,
                 "casing comes from the tokenizer's config, or else from the vocabulary") {
  const std::string special = "\xEF\xBB\xBF[PAD]\r\n[UNK]\r\n[CLS]\r\n[SEP]\r\n[MASK]\r\n";
  using Ids = std::vector<TokenId>;
  write("vocab.txt", special + "cat\r\n\r\n");
  CHECK(WordPiece::load("vocab.txt").size() == 6);
  CHECK(WordPiece::load("vocab.txt").encode("Cat") == Ids{5});

  write("vocab.txt", special + "cat\nCat");
  CHECK(WordPiece::load("vocab.txt").encode("Cat") == Ids{6});
  write("tokenizer_config.json", R"({"do_lower_case": true})");
  CHECK(WordPiece::load("vocab.txt").encode("Cat") == Ids{5});
  CHECK(WordPiece::load("vocab.txt", false).encode("Cat") == Ids{6});
}

TEST_CASE_METHOD(Workspace, "a vocabulary without the special tokens is refused") {
  write("vocab.txt", "[PAD]\n[UNK]\n[CLS]\n[SEP]\n");
  CHECK_THAT(input_error_of([] { WordPiece::load("vocab.txt"); }),
             ContainsSubstring("vocab.txt: no line holds [MASK]"));
}

}  // namespace tactus::test
