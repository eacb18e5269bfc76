#include "text/readers/rows.h"

#include <catch2/generators/catch_generators.hpp>
#include <format>

#include "support/libraries.h"
#include "support/workspace.h"

namespace tactus::test {
namespace {

using detail::RowSpec;
using enum FileFormat;

fs::path fixture(const char* name) { return source_folder() / "tests/fixtures/rows" / name; }

// Each row as "text|label".
Strings rows_of(const fs::path& file, const RowSpec& spec) {
  Strings rows;
  detail::read_rows({file}, spec, [&](const Row& row) {
    std::string shown;
    for (const auto& text : row.texts) {
      shown += (text.is_string() ? text.get<std::string>() : text.dump()) + "|";
    }
    rows.push_back(spec.label ? std::format("{}{}", shown, row.number()) : shown);
  });
  return rows;
}

Strings rows_in(const fs::path& name, std::string_view contents, const RowSpec& spec) {
  write(name, contents);
  return rows_of(name, spec);
}

std::string error_in(const fs::path& name, std::string_view contents, const RowSpec& spec) {
  return input_error_of([&] { rows_in(name, contents, spec); });
}

// The rows, then the warnings.
std::pair<Strings, Strings> read_with_warnings(std::string_view contents, RowSpec spec) {
  Strings warnings;
  spec.on_warning = [&](const std::string& message) { warnings.push_back(message); };
  const Strings rows = rows_in("t.csv", contents, spec);
  return {rows, warnings};
}

RowSpec named_columns() { return {Table, {"text"}, "label"}; }

RowSpec numbered_columns(std::optional<bool> header = {}) {
  return {Table, {Column(std::int64_t{0})}, Column(std::int64_t{1}), header};
}

}  // namespace

TEST_CASE_METHOD(Workspace, "gzip, zstd and tar are undone, and members are read by their names") {
  needs_archive();
  CHECK(rows_of(fixture("twice.txt.gz"), {}) ==
        Strings{"one two|", "three|", "one two|", "three|"});
  CHECK(rows_of(fixture("b.jsonl.zst"), {JsonLines, {"a.b"}, "label"}) == Strings{"four|1"});
  const fs::path shard = fixture(GENERATE("shard.tar", "shard.tgz"));
  CHECK(rows_of(shard, {Tar, {"a.b"}}) == Strings{"one two|", "three|", "four|"});
  CHECK(rows_of(shard, {.format = Tar, .texts = {"a.b"}, .members = {"*.jsonl*"}}) ==
        Strings{"four|"});
  CHECK_THAT(input_error_of([&] { rows_of(shard, {Tar, {"c"}}); }),
             ContainsSubstring("(b.jsonl.zst):1: the record has no field \"c\""));
}

TEST_CASE_METHOD(Workspace, "a packed file that is cut or damaged is refused") {
  needs_archive();
  const std::string name = GENERATE("b.jsonl.zst", "shard.tgz", "shard.tar");
  const std::string whole = contents_of(fixture(name.c_str()));
  const bool is_plain_tar = name == "shard.tar";
  // Tar's last two blocks only mark its end.
  for (std::size_t length = is_plain_tar ? 512 : 4;
       length < whole.size() - (is_plain_tar ? 1023 : 0); length += is_plain_tar ? 128 : 1) {
    CAPTURE(name, length);
    REQUIRE_THAT(error_in(name, whole.substr(0, length), {Tar, {"a.b"}}), ContainsSubstring(name));
  }
  write(name, whole);
  flip_bit(name, is_plain_tar ? 1030 : whole.size() - 6);
  CHECK_THAT(input_error_of([&] { rows_of(name, {Tar, {"a.b"}}); }), ContainsSubstring(name));
}

TEST_CASE_METHOD(Workspace,
                 "tables from Python's csv keep their quotes, delimiters and line breaks") {
  CHECK(rows_of(fixture(GENERATE("excel.csv", "excel.tsv", "all.csv")), named_columns()) ==
        Strings{"She said \"no\", twice|0.5", "two\nlines;\tthree|-2", "plain|1"});
}

TEST_CASE_METHOD(Workspace, "a table reads the same however it was saved") {
  const std::string contents = GENERATE(
      "text,label\n\"a, b\",0.5\nc,2\n", "\xEF\xBB\xBFtext,label\r\n\"a, b\",0.5\r\nc,2",
      "\n\ntext,label\n\n\"a, b\",0.5\n,\n \nc,2\n\n",
      "Reviews, May\n\ntext,label\n\"a, b\",0.5\nc,2\n",
      "Reviews;;\ntext;label;\na, b;0,5;\nc;2;\n", "sep=;\ntext;label\na, b;0,5\nc;2\n",
      " Text , LABEL \n \"a, b\" , 0.5\n c , +2\n", "label\tid\ttext\n0,5\t7\ta, b\n2\t8\tc\n",
      ",text,label\n0,\"a, b\",0.5\n1,c,2\n", "text|label\na, b|5e-1\nc|2.0\n",
      "text\tlabel\n\"a, b\"\t0.5\nc\t2\n", "text;label\na, b;0.5\ntext;label\nc;2\n",
      "text;label\na, b;0.5\n\xEF\xBB\xBFText;Label\nc;2\n");
  CAPTURE(contents);
  CHECK(rows_in("t.csv", contents, named_columns()) == Strings{"a, b|0.5", "c|2"});
}

TEST_CASE_METHOD(Workspace, "a quoted line break in the middle of a TSV row ends no row") {
  CHECK(rows_in("t.tsv", "id\ttext\tlabel\n1\t\"a\nb\"\t0\n2\t\"c \"\"d\"\"\"\t1\n",
                named_columns()) == Strings{"a\nb|0", "c \"d\"|1"});
}

TEST_CASE_METHOD(Workspace, "bare quote marks in TSV are text, and swallow no row") {
  CHECK(rows_in("t.tsv", "text\tlabel\n\"open\t1\n\nshut\"\t2\n\"both\"\t3\n", named_columns()) ==
        Strings{"\"open|1", "shut\"|2", "\"both\"|3"});
  CHECK(rows_in("t.tsv", "\"Yes \" , he said\t1\n\"a\"\"b\"\t2\n", numbered_columns()) ==
        Strings{"\"Yes \" , he said|1", "\"a\"\"b\"|2"});
  const fs::path mrpc = shared_data("glue/MRPC/train.tsv");
  CHECK(rows_of(mrpc, {Table, {"#1 String", "#2 String"}, "quality"}).size() == 3667);
}

TEST_CASE_METHOD(Workspace,
                 "numbered columns work with a header or without, and doubt is an error") {
  const Strings expected = {"a|1", "b|0"};
  CHECK(rows_in("t.csv", "a,1\nb,0\n", numbered_columns()) == expected);
  CHECK(rows_in("t.csv", "Title\nwords,score\na,1\nb,0\n", numbered_columns()) == expected);
  CHECK(rows_in("t.csv", "a,1,\nb,0,7\n", numbered_columns()) == expected);
  CHECK(rows_in("t.csv", "0,1\na,1\nb,0\n", numbered_columns(true)) == expected);
  CHECK_THAT(error_in("t.csv", "a,x\nb,y\n", numbered_columns()),
             ContainsSubstring("t.csv:1: cannot tell whether the first row is a header"));
}

TEST_CASE_METHOD(Workspace, "a bad row of a table gets its file, line and cause") {
  const auto [contents, message] = GENERATE(table<std::string, std::string>({
      {"words,label\na,1\n", R"(t.csv:1: no column is named "text"; the row has "words", "label")"},
      {"text,label,TEXT \na,1,b\n\"x\ny\",2,c\nd\n", "t.csv:5: the row ends after 1 cell,"},
      {"text,text,label\n", "t.csv:1: two columns are named"},
      {"text,label\na,1\nb,c,2\n", "t.csv:3: the row has 3 cells"},
      {"text,label\n\"a,1\nb,2\n", "t.csv:2: a quoted cell begins here"},
      {"text,label\na,high\n", "t.csv:2: the label \"high\" is not a finite number"},
      {"text,label\na,nan\n", "t.csv:2: the label \"nan\""},
      {"text,label\na,\"1,234\"\n", "t.csv:2: the comma in 1,234 may mark decimals or thousands"},
      {"label,text,note\n1,a,\n1,a,\n1,a, b,\n", "t.csv:4: the row has 4 cells"},
      {"text;label\na;1.234\nb;0,5\n", "t.csv:2: other labels have decimal commas"},
      {"PK\3\4", "t.csv: zip, Excel"},
  }));
  CHECK_THAT(error_in("t.csv", contents, named_columns()), ContainsSubstring(message));
}

TEST_CASE_METHOD(Workspace, "JSON Lines give fields by their paths, and bad ones their line") {
  const RowSpec spec{JsonLines, {"a.b"}};
  CHECK(rows_in("r.jsonl", "{\"a\":{\"b\":\"x\"}}\n\n{\"a.b\":[1,2]}\r\n\"bare\"", spec) ==
        Strings{"x|", "[1,2]|", "bare|"});
  const auto [line, message] = GENERATE(table<std::string, std::string>({
      {R"({"a": )", "r.jsonl:2: bad JSON"},
      {"[", "r.jsonl:2: expected a whole record on each line"},
      {R"({"c": 1})", R"(r.jsonl:2: the record has no field "a.b"; it has "c")"},
      {R"({"a": {"b": null}})", R"(r.jsonl:2: "a.b" is null)"},
      {R"({"a": {"b": [1, "x"]}})", R"(r.jsonl:2: "a.b" is not text)"},
      {std::string(1000, '['), "r.jsonl:2: JSON nested deeper"},
  }));
  CHECK_THAT(error_in("r.jsonl", "\n" + line, spec), ContainsSubstring(message));
}

TEST_CASE_METHOD(Workspace, "FASTA may be wrapped or in lower case") {
  CHECK(rows_in("p.fa", "; note\n>a\r\nmk v\r\n\r\nLa*\r\n>b\nGG", {Fasta}) ==
        Strings{"MKVLA|", "GG|"});
  CHECK_THAT(error_in("p.fa", "MKV\n", {Fasta}),
             ContainsSubstring("p.fa:1: expected a line that begins with >"));
  CHECK_THAT(error_in("p.fa", ">a\n>b\nG\n", {Fasta}),
             ContainsSubstring("p.fa:1: \"a\" has no sequence"));
  CHECK_THAT(error_in("p.fa", ">a\nMK\n10 V\n", {Fasta}), ContainsSubstring("p.fa:3:"));
}

TEST_CASE_METHOD(Workspace, "running text may be one huge line") {
  std::string line;
  while (line.size() < 3'000'000) line += "größer ";
  std::string rejoined;
  const Strings pieces = rows_in("a.txt", line, {.may_cut_lines = true});
  for (const std::string& piece : pieces) {
    CHECK(piece.ends_with("größer |"));
    rejoined += piece.substr(0, piece.size() - 1);
  }
  CHECK(pieces.size() == 3);
  CHECK((rejoined == line));
}

TEST_CASE_METHOD(Workspace, "a number is read with its thousands grouped and with any minus sign") {
  const auto [written, value] =
      GENERATE(table<std::string, std::string>({{"1,234.5", "1234.5"},
                                                {"1.234,5", "1234.5"},
                                                {"1\u202F234,5", "1234.5"},
                                                {"1’234.5", "1234.5"},
                                                {"1,234,567", "1234567"},
                                                {"1,23,456.5", "123456.5"},
                                                {"\u22120.5", "-0.5"},
                                                {"\u20131e\u22122", "-0.01"},
                                                {"１２", "12"}}));
  CHECK(rows_in("t.tsv", "text\tlabel\na\t" + written, named_columns()) == Strings{"a|" + value});
}

TEST_CASE_METHOD(Workspace, "what only looks like a number is refused") {
  const std::string written =
      GENERATE("1,2,3", "12,34.5", "1.2.3", "3 4", "10²", "1 234.5 6", "\u22121,234");
  CHECK_THAT(error_in("t.tsv", "text\tlabel\na\t" + written, named_columns()),
             ContainsSubstring("t.tsv:2: "));
  CHECK_THAT(error_in("t.csv", "text;label\na;1,234.5\nb;2,500\n", named_columns()),
             ContainsSubstring("t.csv:3: the comma in 2,500"));
}

TEST_CASE_METHOD(Workspace, "a list in a cell is read as Python, NumPy or JSON wrote it") {
  const std::string cell =
      GENERATE(R"(['a', ""it's"", 'é\\', '😀'])", "['a' \"\"it's\"\"\n '\\xe9\\\\' '\\U0001f600']",
               R"([""a"",""it's"",""\u00e9\\"",""\ud83d\ude00""])",
               R"([np.str_('a'), np.str_('it\'s'), np.str_('é\\'), np.str_('😀')])",
               R"(array(['a', 'it\'s', 'é\\', '😀'], dtype='<U4'))");
  CHECK(rows_in("t.csv", "id,text\n1,\"" + cell + '"', {Table, {"text"}}) ==
        Strings{R"(["a","it's","é\\","😀"]|)"});
}

TEST_CASE_METHOD(Workspace, "a column has lists if most of its cells do") {
  const RowSpec spec{Table, {"text"}};
  CHECK(rows_in("t.csv", "text\n[1999]\n[removed]\na\n", spec) ==
        Strings{"[1999]|", "[removed]|", "a|"});
  CHECK(rows_in("t.csv", "text\n[ 1  2]\n[3]\n", spec) == Strings{"[1,2]|", "[3]|"});
  CHECK_THAT(error_in("t.csv", "text\n[1]\n[2]\n['a\n", spec),
             ContainsSubstring("t.csv:4: the other rows have a list"));
  CHECK_THAT(error_in("t.csv", "text\n[1 2 ... 9]\n", spec),
             ContainsSubstring("t.csv:2: NumPy has cut a list short"));
}

TEST_CASE_METHOD(Workspace, "a JSON list of records is read, indented or on one line") {
  const RowSpec spec{JsonLines, {"text"}, "label"};
  const nlohmann::json list = {{{"text", R"(a "}, {\)"}, {"label", 1}, {"more", {{"x", {1, 2}}}}},
                               {{"text", "b"}, {"label", 2}}};
  CHECK(rows_in("t.json", list.dump(GENERATE(-1, 2)), spec) == Strings{R"(a "}, {\|1)", "b|2"});
  CHECK_THAT(error_in("t.json", "[\n{\"text\": \"a\",\n\"label\": 1},\n{\"text\": \"b\"}]", spec),
             ContainsSubstring("t.json:4: the record has no field \"label\""));
  CHECK_THAT(error_in("t.json", R"([{"text": "a", "label": 1})", spec),
             ContainsSubstring("t.json:1: the file ends"));

  const nlohmann::json huge(40'000, {{"text", std::string(30, 'a') + "é é"}, {"label", 1}});
  CHECK(rows_in("t.json", huge.dump(), spec) == Strings(40'000, std::string(30, 'a') + "é é|1"));
}

TEST_CASE_METHOD(Workspace, "rows that two stray quotes merge get a warning, and prose does not") {
  const RowSpec spec = GENERATE(named_columns(), RowSpec{Table, {"text"}});
  const auto [rows, warnings] = read_with_warnings("text,label\na,1\n\"b,0\nc,1\na 12\",1\n", spec);
  CHECK(rows.size() == 2);
  REQUIRE(warnings.size() == 1);
  CHECK_THAT(warnings[0], ContainsSubstring("t.csv:3: a quote mark here and one on line 5"));
  CHECK(read_with_warnings("text,label\n\"Well, then\nwe left\",1\n\"a\nb\",0\n", spec)
            .second.empty());
}

TEST_CASE_METHOD(Workspace, "a header that comes again with its columns moved is refused") {
  const std::string second = GENERATE("label,text", "\xEF\xBB\xBF\"Label\",Text");
  CHECK_THAT(error_in("t.csv", "text,label\na,1\n" + second + "\n0,b\n", named_columns()),
             ContainsSubstring("t.csv:3: this is the header again"));
  CHECK(rows_in("t.csv", "text,label\ntext,1\nlabel,0\n", named_columns()) ==
        Strings{"text|1", "label|0"});
}

TEST_CASE_METHOD(Workspace, "a totals row is left out if it adds up, and otherwise pointed at") {
  const std::string table = "id,text,label\n1,a,1.5\n2,total,4\n3,c,2\n";
  const Strings samples = {"a|1.5", "total|4", "c|2"};
  const auto [rows, warnings] = read_with_warnings(
      table + GENERATE("Total,,7.5\n", ",Summe:,7.5\n\n", ",,7.5"), named_columns());
  CHECK(rows == samples);
  CHECK(
      warnings ==
      Strings{"t.csv:5: the label 7.5 is the sum of those above, so this totals row is left out"});

  const auto [kept, doubts] = read_with_warnings(table + "Average,,2.5\n", named_columns());
  CHECK(kept.size() == 4);
  CHECK_THAT(doubts.at(0),
             ContainsSubstring("t.csv:5: this looks like a totals row, and is read as a sample"));
  CHECK(read_with_warnings(table, named_columns()) == std::pair(samples, Strings{}));
}

}  // namespace tactus::test
