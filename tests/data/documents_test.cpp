#include <format>
#include <random>

#include "data/sampler.h"
#include "datasets/held_out.h"
#include "support/written_text.h"
#include "tactus/data/mixed_dataset.h"
#include "tactus/data/text_dataset.h"
#include "tasks/causal_lm/document_cutter.h"
#include "text/store/corpus.h"

namespace tactus::test {
namespace {

Strings documents_in(const TextDatasetOptions& options,
                     const Tokenizer& tokenizer = byte_tokenizer()) {
  return shown_samples(whole_batch(TextDataset(options, tokenizer, Targets::NextToken)), tokenizer);
}

std::string text_of_parts(const Strings& parts, std::size_t bytes) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat
  std::string text = "the";
  while (text.size() < bytes) text += parts[random() % parts.size()];
  return text;
}

}  // namespace

TEST_CASE_METHOD(Workspace, "documents are kept as written, ended, and cut into windows") {
  write("1.txt", GENERATE("a\n\n  b\n", "a\r\n\r\n  b\r\n", "\xEF\xBB\xBF\x61\r\r  b\r"));
  write("2.txt", " \n\n");
  write("3.txt", "cd");
  CHECK(documents_in({{"*.txt"}, 4}) == Strings{"a\n\n ", " b\n<|endoftext|>", "cd<|endoftext|>"});
  CHECK(documents_in({{"*.txt"}, 5}) == Strings{"a\n\n  ", "b\n<|endoftext|>cd"});

  const Batch batch =
      whole_batch(TextDataset({{"*.txt"}, 4}, byte_tokenizer(), Targets::NextToken));
  CHECK(batch.per_token.size() == 1);
  CHECK(batch.per_sample.empty());
  CHECK(batch.origins[1].line == 3);
  CHECK(batch.origins[2].file->ends_with("3.txt"));
}

TEST_CASE_METHOD(Workspace, "a document has the start of the frame, and the end token once") {
  const JsonTokenizer llama = golden_tokenizer("llama");
  const std::vector<TokenId> cat = llama.encode("cat");
  const std::vector<TokenId> one = Sample::framed({.single = {{0}, {2}}}, cat).ids;
  write("a.jsonl", std::format("\"cat\"\n\"\"\n{}\n{}\n", nlohmann::json(cat).dump(),
                               nlohmann::json(one).dump()));
  const TextDatasetOptions options{.files = {"a.jsonl"}, .format = FileFormat::JsonLines};
  std::vector<TokenId> three;
  for (int i = 0; i < 3; ++i) three.insert(three.end(), one.begin(), one.end());
  CHECK(whole_batch(TextDataset(options, llama, Targets::NextToken)).ids_of(0) == three);

  write("a.jsonl", "\"cat\"\n\"dog\"\n");
  CHECK(documents_in(options, golden_tokenizer("roberta")) == Strings{"<s>cat</s><s>dog</s>"});
}

TEST_CASE_METHOD(Workspace, "a row that is cut short does not get the end token") {
  write("a.txt", "ab\n\nabcdef\nabcd\n");
  const auto lines = [](TooLong too_long) {
    return documents_in({{"a.txt"}, 4, TextLayout::Lines, too_long});
  };
  CHECK(lines(TooLong::Truncate) == Strings{"ab<|endoftext|>", "abcd", "abcd"});
  CHECK(lines(TooLong::Split) == Strings{"ab<|endoftext|>", "abcd", "ef<|endoftext|>", "abcd"});
  CHECK(lines(TooLong::Skip) == Strings{"ab<|endoftext|>"});

  write("a.csv", "id,text\n1,\"a\nb\"\n");
  TextDatasetOptions table{.files = {"a.csv"}, .format = FileFormat::Table};
  CHECK(documents_in(table) == Strings{"a\nb<|endoftext|>"});
  table.text = {"id", "text"};
  CHECK_THAT(input_error_of([&] { documents_in(table); }), ContainsSubstring("not a pair"));
}

TEST_CASE_METHOD(Workspace, "a window that an algorithm shortens keeps only its start") {
  write("a.txt", "abcdeabcde");
  const JsonTokenizer tokenizer = byte_tokenizer();
  const auto mix = std::make_shared<MixedDataset>(
      MixedDatasetOptions{.sources = {{{.files = {"a.txt"}}}}, .cutting = {.max_length = 5}},
      tokenizer, Targets::NextToken);
  const detail::Sampler sampler{detail::hold_out(mix, 0.5).rest, 1, false, RandomKey(0)};
  const Batch batch = sampler.load(sampler.plan({}, {.size = 1, .max_length = 3}));
  CHECK(shown_samples(batch, tokenizer) == Strings{"abc"});
}

TEST_CASE_METHOD(Workspace, "documents need a tokenizer with an end token") {
  std::string stored = byte_tokenizer().files().at("tokenizer.json");
  while (stored.find("endoftext") != std::string::npos) {
    stored.replace(stored.find("endoftext"), 3, "mid");
  }
  write("other.json", stored);
  write("a.txt", "abc");
  CHECK_THAT(input_error_of([] { documents_in({{"a.txt"}}, JsonTokenizer::load("other.json")); }),
             ContainsSubstring("a.txt: the tokenizer has no token to end a text with"));
}

TEST_CASE("the pieces of a long document have the ids of the whole") {
  const std::string name =
      GENERATE("llama", "modernbert", "mpnet", "qwen", "roberta", "smollm", "xlm-roberta");
  const Strings parts =
      GENERATE(Strings{" the", " cat", "s", "'s", " ", "    ", "\n", "\n\n", "\t", ".", "12", "é",
                       "\u0301", "\u00A0", "<mask>", "</s>", std::string(40, ' ')},
               Strings{"東京", "。\n", "\u3000"}, Strings{"the", "cat", ",", "7", "é"});
  CAPTURE(name, parts);
  const JsonTokenizer tokenizer = golden_tokenizer(name);
  const std::string text = text_of_parts(parts, 40'000);

  std::vector<TokenId> ids;
  int pieces = 0;
  const auto add_piece = [&](const detail::DocumentPiece& piece) {
    const std::vector<TokenId> own = tokenizer.encode(piece.texts.at(0).get<std::string>());
    ids.insert(ids.end(), own.begin() + static_cast<std::ptrdiff_t>(piece.repeated_ids), own.end());
    CHECK(piece.starts_document == (pieces++ == 0));
  };
  detail::DocumentCutter cutter(tokenizer, add_piece, /*piece_bytes=*/100);
  Row row{.is_plain_text = true};
  row.texts.emplace_back(text);
  cutter.add(row);
  cutter.finish();
  CHECK(pieces > 3);
  CHECK(ids == tokenizer.encode(text));
}

TEST_CASE_METHOD(Workspace, "a large file has the ids of the whole, and its windows their lines") {
  const JsonTokenizer tokenizer = golden_tokenizer(GENERATE("llama", "smollm"));
  const std::string text = text_of_parts({" the", " cat", "\n", "  "}, 500'000);
  write("a.txt", text);
  const Batch batch = whole_batch(TextDataset({{"a.txt"}, 4099}, tokenizer, Targets::NextToken));
  std::vector<TokenId> ids;
  for (std::int64_t i = 0; i < batch.samples(); ++i) {
    if (i + 1 == batch.samples()) {
      CHECK(batch.origins[i].line == 1 + std::ranges::count(tokenizer.decode(ids), '\n'));
    }
    std::ranges::copy(batch.ids_of(i), std::back_inserter(ids));
  }
  const Frame frame{.single = {tokenizer.frame().single.before, {tokenizer.end_of_text()}}};
  CHECK(ids == Sample::framed(frame, tokenizer.encode(text)).ids);
}

TEST_CASE_METHOD(Workspace, "a vocabulary for documents is learnt from their line feeds too") {
  write("a.txt", "a\n\n  b\n");
  const auto seen = [](Targets targets) {
    return detail::learnt_from({{.files = {"a.txt"}}}, sample_builder(targets)->traits(),
                               "the first", [](const Strings& texts) { return texts.at(0); });
  };
  CHECK(seen(Targets::None) == "a");
  CHECK(seen(Targets::NextToken) == "a\n\n  b\n");
}

}  // namespace tactus::test
