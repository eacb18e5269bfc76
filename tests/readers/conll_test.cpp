#include "core/strings.h"
#include "support/workspace.h"
#include "text/readers/rows.h"

namespace tactus::test {
namespace {

// Each sentence as "word/label word/label".
Strings conll_sentences(const std::string& contents,
                        const detail::RowSpec& spec = {FileFormat::Conll, {"text"}, "label"}) {
  write("a.conll", contents);
  Strings sentences;
  detail::read_rows({"a.conll"}, spec, [&](const Row& row) {
    Strings words = row.texts.at(0);
    for (std::size_t i = 0; i < row.label.size(); ++i) {
      words.at(i) += "/" + row.label[i].get<std::string>();
    }
    sentences.push_back(detail::join(words, " "));
  });
  return sentences;
}

}  // namespace

TEST_CASE_METHOD(Workspace, "CoNLL gives the same words with numbers, a header or comments") {
  const std::string contents = GENERATE(
      "1\tOslo\tB-LOC\n2\tfroze\tO\n\n1\tAsk\tO\n2\tIda\tB-PER\n",
      "0 Oslo B-LOC\n1 froze O\n\n2 Ask O\n3 Ida B-PER\n",
      "7 1 Oslo B-LOC\n7 2 froze O\n\n8 1 Ask O\n8 2 Ida B-PER\n",
      "1-1 Oslo B-LOC\n1-2 froze O\n\n2-1 Ask O\n2-2 Ida B-PER\n",
      "news/a 0 0 Oslo B-LOC\nnews/a 0 1 froze O\n\nnews/b 0 0 Ask O\nnews/b 0 1 Ida B-PER\n",
      "Token\tTag\nOslo\tB-LOC\nfroze\tO\n\nAsk\tO\nIda\tB-PER\n",
      "Wort Klasse\n\nOslo B-LOC\nfroze O\n\nWort Klasse\nAsk O\nIda B-PER\n",
      "ner word note\nB-LOC Oslo _\nO froze _\n\nO Ask _\nB-PER Ida _\n",
      "no\tword\tpos\tclass\n1\tOslo\tN\tB-LOC\n2\tfroze\tV\tO\n\n1\tAsk\tV\tO\n2\tIda\tN\tB-PER\n",
      "# global.columns = ID FORM NER MISC\n1\tOslo\tB-LOC\t_\n2\tfroze\tO\t_\n\n"
      "1-2\tAskIda\t_\t_\n1\tAsk\tO\t_\n2\tIda\tB-PER\t_\n",
      "# from a diary\nOslo B-LOC\nfroze O\n\n# second\nAsk O\n# not sure of this\nIda B-PER\n",
      "#first\nOslo\tB-LOC\nfroze\tO\n\n# DONE\nAsk\tO\nIda\tB-PER\n",
      "#\tdiary\t[1999]\n1\tOslo\tB-LOC\n2\tfroze\tO\n\n#\tdiary\n1\tAsk\tO\n2\tIda\tB-PER\n");
  CAPTURE(contents);
  CHECK(conll_sentences(contents) == Strings{"Oslo/B-LOC froze/O", "Ask/O Ida/B-PER"});
}

TEST_CASE_METHOD(Workspace, "words of CoNLL that look like numbers, names or comments are kept") {
  const auto [contents, sentence] = GENERATE(table<std::string, std::string>({
      {"1 O\n2 O\n3 B-NUM\n", "1/O 2/O 3/B-NUM"},
      {"1999 CD O\n40 CD O\n7 CD B-NUM\n", "1999/O 40/O 7/B-NUM"},
      {"#oslo\tB-LOC\n#\tO\n", "#oslo/B-LOC #/O"},
      {"# O\nfive O\n", "#/O five/O"},
      {"# SYM\nfive NUM\n", "#/SYM five/NUM"},
      {"text NOUN\nme PRON\n", "text/NOUN me/PRON"},
      {"Ida PER\nis O\n", "Ida/PER is/O"},
  }));
  CHECK(conll_sentences(contents) == Strings{sentence});
}

TEST_CASE_METHOD(Workspace, "a blank word of CoNLL keeps its label, and a blank label is refused") {
  const std::string contents = GENERATE("\tO\nIda\tB-PER\n \tO\n", "  O\nIda B-PER\n O\n",
                                        "1\t\tO\n2\tIda\tB-PER\n3\t \tO\n");
  CHECK(conll_sentences(contents) == Strings{" /O Ida/B-PER  /O"});
  CHECK_THAT(input_error_of([] { conll_sentences("Ida\tB-PER\nis\t\n"); }),
             ContainsSubstring("a.conll:2: the line has 1 columns"));
}

TEST_CASE_METHOD(Workspace, "CoNLL's columns are chosen by the names in its header") {
  const std::string contents = "word lemma POS ner\nfroze freeze V O\n";
  CHECK(conll_sentences(contents, {FileFormat::Conll, {"lemma"}, "pos"}) == Strings{"freeze/V"});
  CHECK_THAT(input_error_of([&] { conll_sentences(contents, {FileFormat::Conll, {"stem"}}); }),
             ContainsSubstring("no column \"stem\"") && ContainsSubstring("word, lemma"));
}

TEST_CASE_METHOD(Workspace, "the layout of a long CoNLL file holds to its end") {
  std::string contents = "id word tag\n";
  for (int i = 0; i < 12'000; ++i) contents += "# again\n1 Ask O\n2 Ida B-PER\n\n";
  CHECK(conll_sentences(contents) == Strings(12'000, "Ask/O Ida/B-PER"));
}

}  // namespace tactus::test
