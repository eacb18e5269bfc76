// make_arrow_fixtures.py had pyarrow and `datasets` write the files.
#include "support/libraries.h"
#include "support/workspace.h"
#include "text/readers/rows.h"

namespace tactus::test {
namespace {

using nlohmann::json;

fs::path arrow_fixture(const char* name) {
  needs_arrow();
  return source_folder() / "tests/fixtures/arrow" / name;
}

// For each row: its line, its texts, what is kept, and any label.
json values_in(const fs::path& file, const detail::RowSpec& spec) {
  json rows = json::array();
  detail::read_rows({file}, spec, [&](const Row& row) {
    json& values = rows.emplace_back(json::array({row.line}));
    for (const json& text : row.texts) values.push_back(text);
    for (const json& kept : row.kept) values.push_back(kept);
    if (spec.label) values.push_back(row.label);
  });
  return rows;
}

std::string refusal_of(const fs::path& file, const detail::RowSpec& spec) {
  return input_error_of([&] { values_in(file, spec); });
}

}  // namespace

TEST_CASE("Parquet and both of Arrow's formats give the same rows, across row groups") {
  const detail::RowSpec spec{FileFormat::Parquet, {"TEXT"}, Column(std::int64_t{2})};
  const json rows = values_in(arrow_fixture("reviews.parquet"), spec);
  REQUIRE(rows.size() == 40);
  CHECK(rows[35] == json{36, "good", 1});
  CHECK(values_in(arrow_fixture("reviews.feather"), spec) == rows);
  CHECK(values_in(arrow_fixture("hub.arrow"), spec) ==
        values_in(arrow_fixture("hub.parquet"), spec));
}

TEST_CASE("Parquet's lists, nested fields, categories and dates are read") {
  const fs::path file = arrow_fixture("types.parquet");
  CHECK(
      values_in(file, {.format = FileFormat::Parquet,
                       .texts = {"large", "category", "words", "ids"},
                       .kept = {"page.title", "a.b", "day"}}) ==
      R"([[1, "é", "x", ["a", "b"], [1, 2], "t", "dotted", "2020-01-02"], [2, "two", "y", [], [3, 4], null, null, null]])"_json);
  const auto [column, message] = GENERATE(table<std::string, std::string>({
      {"page.parts.0.text", ":2: the record has no field \"page.parts.0.text\""},
      {"page.title", ":2: \"page.title\" is null"},
      {"bytes", ":2: \"bytes\" is not text"},
      {"number", ":1: \"number\" is not text"},
      {"sentence", ": no column is named \"sentence\"; it has \"large\""},
  }));
  CHECK_THAT(refusal_of(file, {FileFormat::Parquet, {column}}),
             ContainsSubstring("types.parquet" + message));
}

TEST_CASE("the hub's Parquet gives its class names, its chats and its questions") {
  Strings names;
  detail::read_rows({arrow_fixture("ner.parquet")}, {FileFormat::Parquet, {"tokens"}, "ner_tags"},
                    [&](const Row& row) { names = *row.class_names; });
  CHECK(names == Strings{"O", "B-PER", "I-PER"});
  CHECK(
      json::parse(
          values_in(arrow_fixture("chats.parquet"), {FileFormat::Chat})[0][1].get<std::string>()) ==
      R"({"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello", "name": "n"}]})"_json);
  CHECK(values_in(arrow_fixture("squad.parquet"),
                  {FileFormat::Squad, {"question", "context"}, "answers"}) ==
        R"([[1, "good", "é fine film .", {"text": ["fine film"], "answer_start": [2]}]])"_json);
}

TEST_CASE_METHOD(Workspace, "a Parquet or Arrow file that is cut short or misnamed is refused") {
  const std::string whole =
      contents_of(arrow_fixture(GENERATE("hub.parquet", "hub.arrow", "reviews.feather")));
  write("cut", whole.substr(0, whole.size() - 200));
  CHECK_THAT(refusal_of("cut", {FileFormat::Parquet, {"text"}}),
             ContainsSubstring("cut: it cannot be read"));
  CHECK_THAT(refusal_of("cut", {FileFormat::Table, {"text"}}),
             ContainsSubstring("type = \"parquet\""));
  write("pointer.parquet", "version https://git-lfs.github.com/spec/v1\n");
  CHECK_THAT(refusal_of("pointer.parquet", {FileFormat::Parquet, {"text"}}),
             ContainsSubstring("expected a Parquet or Arrow file"));
}

TEST_CASE_METHOD(Workspace, "CoNLL has sentences between blank lines, and a choice of columns") {
  write("a.conll", "-DOCSTART- -X- O\r\n\r\nEU NNP B-ORG\r\nwins  VBZ O \r\n \r\n\r\n# # O\r\n");
  CHECK(values_in("a.conll", {FileFormat::Conll, {"text"}, "label"}) ==
        R"([[3, ["EU", "wins"], ["B-ORG", "O"]], [7, ["#"], ["O"]]])"_json);
  CHECK(values_in("a.conll", {FileFormat::Conll, {"text"}, Column(std::int64_t{1})})[0][2] ==
        json::array({"NNP", "VBZ"}));
  CHECK_THAT(refusal_of("a.conll", {FileFormat::Conll, {"text"}, Column(std::int64_t{3})}),
             ContainsSubstring("a.conll:3: the line has no column \"3\""));
  write("b.conll", "New York\tB-LOC\nis\n");
  CHECK_THAT(refusal_of("b.conll", {FileFormat::Conll, {"text"}, "label"}),
             ContainsSubstring("b.conll:2: the line has 1 columns, and line 1 has 2"));

  const std::string rest = "\t_\t_\t_\t_\t_\t_\n";
  write("c.conllu", "# text = zum\n1-2\tzum\t_\t_" + rest + "1\tzu\tzu\tADP" + rest +
                        "2\tdem\tder\tDET" + rest);
  CHECK(values_in("c.conllu", {FileFormat::Conll, {"text"}, "label"}) ==
        R"([[3, ["zu", "dem"], ["ADP", "DET"]]])"_json);
}

}  // namespace tactus::test
