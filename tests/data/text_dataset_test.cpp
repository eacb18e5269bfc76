#include "tactus/data/text_dataset.h"

#include "support/tensors.h"
#include "tactus/data/batch.h"
#include "tactus/data/wordpiece.h"

namespace tactus::test {
namespace {

Strings samples_of(const std::vector<fs::path>& files, TextLayout layout) {
  const WordPiece tokenizer({"[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "b", "c", "d"},
                            true);
  const TextDataset data({.files = files, .max_length = 5, .layout = layout}, tokenizer);
  Strings samples;
  for (std::int64_t index = 0; index < data.size(); ++index) {
    const at::Tensor ids = data.load({&index, 1}).at("input_ids").to(at::kInt);
    samples.push_back(tokenizer.decode(std::span(ids.const_data_ptr<TokenId>(), ids.numel())));
  }
  return samples;
}

}  // namespace

TEST_CASE_METHOD(Workspace,
                 "both layouts are the same with a BOM, CRLF, blank lines or no last newline") {
  write("1.txt", GENERATE("a b c d\nb\n",
                          "\xEF\xBB\xBF"
                          "a b c d\r\nb\r\n",
                          "\n\na b c d\n \t\n\nb\n\n", "a b c d\nb"));
  write("2.txt", "c d");
  CHECK(samples_of({"*.txt"}, TextLayout::Windows) ==
        Strings{"[CLS] a b c [SEP]", "[CLS] d b c [SEP]", "[CLS] d [SEP]"});
  CHECK(samples_of({"*.txt"}, TextLayout::Lines) ==
        Strings{"[CLS] a b c [SEP]", "[CLS] b [SEP]", "[CLS] c d [SEP]"});
}

TEST_CASE_METHOD(Workspace, "a corpus that cannot be used gets its file and the cause") {
  const auto error_for = [](const char* name) {
    return input_error_of([&] { samples_of({name}, TextLayout::Windows); });
  };
  write("blank.txt", "\n \n");
  write("latin1.txt", "a\nb \xE9\n");
  CHECK_THAT(error_for("blank.txt"), ContainsSubstring("blank.txt: the corpus is empty"));
  CHECK_THAT(error_for("latin1.txt"),
             ContainsSubstring("latin1.txt:2:3: byte 0xE9 is not valid UTF-8"));
  CHECK_THAT(error_for("*.md"), ContainsSubstring("*.md: no file matches"));
}

}  // namespace tactus::test
