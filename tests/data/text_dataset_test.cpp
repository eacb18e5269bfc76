#include "tactus/data/text_dataset.h"

#include <thread>

#include "core/strings.h"
#include "datasets/held_out.h"
#include "support/toys.h"
#include "tactus/data/mixed_dataset.h"
#include "tactus/tokenizers/iupac.h"
#include "tactus/tokenizers/wordpiece.h"

namespace tactus::test {
namespace {

WordPiece letters(bool lowercase = true) {
  return {{"[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "b", "c", "d", "##d"}, lowercase};
}

Strings texts_of(const Dataset& data, const Tokenizer& tokenizer = letters()) {
  Strings samples;
  for (std::int64_t index = 0; index < data.size(); ++index) {
    const at::Tensor ids = data.load({&index, 1}).at("input_ids").to(at::kInt);
    samples.push_back(tokenizer.decode(std::span(ids.const_data_ptr<TokenId>(), ids.numel())));
  }
  return samples;
}

Strings samples_of(const std::vector<fs::path>& files, TextLayout layout,
                   TooLong too_long = TooLong::Truncate) {
  return texts_of(TextDataset({files, 5, layout, too_long}, letters()));
}

using Numbers = std::vector<std::int64_t>;

Numbers all_of(const Dataset& data, const char* tensor) {
  Numbers indices(data.size());
  std::iota(indices.begin(), indices.end(), 0);
  const at::Tensor values = data.load(indices).at(tensor);
  return {values.const_data_ptr<std::int64_t>(),
          values.const_data_ptr<std::int64_t>() + values.numel()};
}

TextDataset table_of(std::string_view contents, Targets targets, const LabelNames& names = {}) {
  write("t.csv", contents);
  return {{.files = {"t.csv"}, .format = FileFormat::Table}, letters(), targets, names};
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

TEST_CASE_METHOD(Workspace,
                 "long rows are truncated, split or skipped, and counted at every start") {
  write("1.txt", "a b c d\nb\n");
  const auto [fate, verb, expected] = GENERATE(table<TooLong, std::string, Strings>({
      {TooLong::Truncate, "truncated", {"[CLS] a b c [SEP]", "[CLS] b [SEP]"}},
      {TooLong::Split, "split", {"[CLS] a b c [SEP]", "[CLS] d [SEP]", "[CLS] b [SEP]"}},
      {TooLong::Skip, "skipped", {"[CLS] b [SEP]"}},
  }));
  CHECK(samples_of({"1.txt"}, TextLayout::Lines, fate) == expected);
  CHECK_THAT(log_of([&] { samples_of({"1.txt"}, TextLayout::Lines, fate); }),
             ContainsSubstring("1 of 2 rows were " + verb));
}

TEST_CASE_METHOD(Workspace, "the store is reused until the input or the tokenizer changes") {
  const TextDatasetOptions options{.files = {"corpus"}, .cache = "cache"};
  const auto tokenizes = [&](const Tokenizer& tokenizer) {
    return log_of([&] { const TextDataset data(options, tokenizer); }).find("Tokenized") !=
           std::string::npos;
  };
  // Above 1 MiB a file counts by its times, and below by its contents.
  const std::string filler(GENERATE(0, 2'000'000), '\n');
  write("corpus/1.txt", "a b" + filler);
  CHECK(tokenizes(letters()));
  CHECK_FALSE(tokenizes(letters()));
  const fs::path store = fs::path("cache") / names_in("cache").at(0);
  flip_bit(store, 4);
  CHECK(tokenizes(letters()));
  fs::resize_file(store, 40);
  CHECK(tokenizes(letters()));

  const auto written = fs::last_write_time("corpus/1.txt");
  write("corpus/1.txt", "a c" + filler);
  fs::last_write_time("corpus/1.txt", written + std::chrono::seconds(filler.empty() ? 0 : 1));
  CHECK(texts_of(TextDataset(options, letters())) == Strings{"[CLS] a c [SEP]"});
  write("corpus/2.txt", "d");
  CHECK(tokenizes(letters()));
  CHECK(names_in("cache").size() == 2);
  CHECK(tokenizes(letters(/*lowercase=*/false)));
}

TEST_CASE_METHOD(Workspace,
                 "of several that start together one tokenizes, in the order of the text") {
  std::string text;
  for (int i = 0; i < 30'000; ++i) text += std::format("{} {}\n", "abcd"[i % 4], "abc"[i % 3]);
  write("1.txt", text);
  std::array<Strings, 4> results;
  const std::string log = log_of([&] {
    std::vector<std::jthread> threads;
    threads.reserve(results.size());
    for (Strings& result : results) {
      threads.emplace_back([&] { result = samples_of({"1.txt"}, TextLayout::Lines); });
    }
  });
  CHECK(log.find("Tokenized") == log.rfind("Tokenized"));
  Strings expected;
  for (const std::string& line : detail::split(detail::trim(text), '\n')) {
    expected.push_back("[CLS] " + line + " [SEP]");
  }
  for (const Strings& result : results) CHECK((result == expected));
}

TEST_CASE_METHOD(Workspace, "ids are taken with their frame or without, and are range-checked") {
  const TextDatasetOptions options{
      .files = {"r.jsonl"}, .layout = TextLayout::Lines, .format = FileFormat::JsonLines};
  write("r.jsonl", "{\"text\": [5, 6]}\n{\"text\": [2, 5, 6, 3, 0, 0]}\n");
  CHECK(texts_of(TextDataset(options, letters())) == Strings(2, "[CLS] a b [SEP]"));
  write("r.jsonl", R"({"text": [2, 5, 3, 6, 3, 0], "label": [-100, 1, -100, 0, -100, -100]})");
  CHECK(all_of(TextDataset(options, letters()), "token_type_ids") == Numbers{0, 0, 0, 1, 1});
  CHECK(all_of(TextDataset(options, letters(), Targets::Tags), "labels") ==
        Numbers{-100, 1, -100, 0, -100});
  const std::string id = GENERATE("10", "-1", "4294967301");
  write("r.jsonl", "[5]\n[5, " + id + "]\n");
  CHECK_THAT(input_error_of([&] { const TextDataset data(options, letters()); }),
             ContainsSubstring("r.jsonl:2: " + id + " is not a token id from 0 to 9"));
}

TEST_CASE_METHOD(Workspace, "labels are numbers or names, and an unknown one has its line") {
  const auto labels = [](const char* rows, const LabelNames& names = {}) {
    const TextDataset data = table_of(std::string("text,label\n") + rows, Targets::Class, names);
    return std::pair(data.class_names(), all_of(data, "labels"));
  };
  using Result = std::pair<Strings, Numbers>;
  CHECK(labels("a,yes\nb,no\nc, yes\n") == Result{{"no", "yes"}, {1, 0, 1}});
  CHECK(labels("a,1\nb,0.0\n") == Result{{"0", "1"}, {1, 0}});
  CHECK(labels("a,1\nb,yes\n", {.given = {"yes", "no"}}) == Result{{"yes", "no"}, {1, 0}});
  CHECK(labels("a,z\nb,x\n", {.pretrained = {"z", "y", "x"}}) == Result{{"z", "y", "x"}, {0, 2}});
  CHECK(labels("a,z\nb,w\n", {.pretrained = {"z", "y", "x"}}) == Result{{"w", "z"}, {1, 0}});

  const auto error = [&](const char* rows, const LabelNames& names = {}) {
    return input_error_of([&] { labels(rows, names); });
  };
  CHECK_THAT(error("a,no\nb,2\n", {.given = {"yes", "no"}}),
             ContainsSubstring("t.csv:3: unknown label \"2\""));
  CHECK_THAT(error("a,0\nb,1\nc,NaN\n"),
             ContainsSubstring("t.csv:4: the label \"NaN\" is no number"));
  CHECK_THAT(error("a,no\nb,No\n"), ContainsSubstring("t.csv:3: the label \"No\" differs"));
  CHECK_THAT(error("a,0\nb,\n"), ContainsSubstring("t.csv:3: the label is missing"));
}

TEST_CASE_METHOD(Workspace, "a word's label is at its first token, and a residue's at itself") {
  constexpr int kNone = kNoLabel;
  CHECK(all_of(table_of("text,label\nadd b,X O\n", Targets::Tags), "labels") ==
        Numbers{kNone, 1, kNone, kNone, 0, kNone});
  CHECK_THAT(input_error_of([] { table_of("text,label\na b,X O\na b,X O O\n", Targets::Tags); }),
             ContainsSubstring("t.csv:3: the row has 3 labels for 2 words"));
  write("p.csv", "text,label\nMKV,021\n");
  const TextDataset residues({.files = {"p.csv"},
                              .max_length = 4,
                              .too_long = TooLong::Split,
                              .format = FileFormat::Table},
                             Iupac(), Targets::Tags);
  CHECK(all_of(residues, "labels") == Numbers{kNone, 0, 2, kNone, kNone, 1, kNone});
}

TEST_CASE_METHOD(Workspace, "a second text follows its first, or is from another document") {
  // Each sentence is the numbers of its document and of itself.
  Strings vocabulary = {"[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"};
  std::string text;
  for (int i = 0; i < 100; ++i) vocabulary.push_back(std::to_string(i));
  for (int i = 0; i < 4000; ++i) {
    text += std::format("{} {}\n{}", i / 40, i % 40, i % 40 == 39 ? "\n" : "");
  }
  write("1.txt", text);
  const WordPiece tokenizer(vocabulary, true);
  const TextDataset data({.files = {"1.txt"}, .max_length = 13}, tokenizer, Targets::NextSentence);
  const Numbers labels = all_of(data, "next_sentence_label");

  std::set<std::pair<std::string, std::string>> covered;
  const Strings samples = texts_of(data, tokenizer);
  for (std::size_t i = 0; i < samples.size(); ++i) {
    CAPTURE(samples[i]);
    const Strings words = detail::split(samples[i], ' ');
    const std::size_t gap = std::ranges::find(words, "[SEP]") - words.begin();
    REQUIRE(words.size() <= 13);
    REQUIRE((words[gap + 1] != words[1]) == (labels[i] == 1));
    if (labels[i] == 0) REQUIRE(std::stoi(words[gap + 2]) == std::stoi(words[gap - 1]) + 1);
    for (std::size_t at = 1; at + 2 < (labels[i] == 0 ? words.size() : gap + 1);
         at += at + 2 == gap ? 3 : 2) {
      covered.emplace(words[at], words[at + 1]);
    }
  }
  CHECK(covered.size() == 4000);
  CHECK_THAT(
      static_cast<double>(std::ranges::count(labels, 1)) / static_cast<double>(labels.size()),
      WithinAbs(0.5, 0.06));

  write("1.txt", "1\n2\n");
  CHECK_THAT(
      input_error_of([&] { const TextDataset one({{"1.txt"}}, tokenizer, Targets::NextSentence); }),
      ContainsSubstring("1.txt: next-sentence prediction needs at least two documents"));
}

TEST_CASE_METHOD(Workspace,
                 "a mix follows its weights, has every sample, and holds out no repeat") {
  write("1.txt", "a\na a\na b\na c\na d\nb a\n");
  write("2.jsonl", "{\"text\": \"c\"}\n{\"text\": \"d\"}\n");
  const auto mix = std::make_shared<MixedDataset>(
      MixedDatasetOptions{
          {{{.files = {"1.txt"}, .layout = TextLayout::Lines}, 1},
           {{.files = {"2.jsonl"}, .layout = TextLayout::Lines, .format = FileFormat::JsonLines},
            2}}},
      letters());
  const Strings all = texts_of(*mix);
  CHECK(all.size() == 18);
  CHECK(std::set(all.begin(), all.end()).size() == 8);
  CHECK(std::ranges::count(all, "[CLS] d [SEP]") == 6);

  const auto [rest, held_out] = detail::hold_out(mix, 0.3);
  CHECK(held_out->size() == 3);
  for (const std::string& sample : texts_of(*held_out)) {
    CHECK(std::ranges::count(texts_of(*rest), sample) == 0);
  }
}

TEST_CASE_METHOD(Workspace, "a tagger's words and labels may be lists in cells") {
  const TextDataset data = table_of("text,label\n\"['a', 'b']\",['X' 'O']\nc,O\n", Targets::Tags);
  CHECK(data.class_names() == Strings{"O", "X"});
  CHECK(texts_of(data) == Strings{"[CLS] a b [SEP]", "[CLS] c [SEP]"});
  CHECK_THAT(input_error_of([] { table_of("text,label\na,['X' 'O']\n", Targets::Class); }),
             ContainsSubstring("t.csv:2: expected one label"));
}

}  // namespace tactus::test
