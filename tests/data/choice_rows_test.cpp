#include "scoring/multiple_choice/choice_rows.h"

#include "support/toys.h"

namespace tactus::test {
namespace {

using ChoiceOptions = MultipleChoiceOptions;

std::vector<detail::ChoiceRow> choice_rows_of(const std::string& name, const std::string& text,
                                              const ChoiceOptions& options = {}) {
  log::set_level(log::Level::Error);
  write(name, text);
  return detail::read_choice_rows({name}, options);
}

}  // namespace

TEST_CASE_METHOD(Workspace, "choices and the right one are found however a file has them") {
  const auto [name, text, options] = GENERATE(table<std::string, std::string, ChoiceOptions>({
      {"a.jsonl", R"({"query": "q", "choices": ["x", "y, z", 7], "gold": 1})", {}},
      {"a.json", R"([{"query": "q", "choices": ["x", "y, z", "7"], "gold": "1"}])", {}},
      {"a.txt", R"({"query": "q", "choices": ["x", "y, z", "7"], "gold": "b"})", {}},
      {"a.jsonl", R"({"query": "q", "options": ["x", "y, z", "7"], "answer": "y, z"})", {}},
      {"a.jsonl",
       R"({"query": "q", "choices": ["x", "y, z", "7"], "gold": 2})",
       {.gold_format = ChoiceOptions::GoldFormat::FromOne}},
      {"a.jsonl",
       R"({"question": {"stem": "q", "choices": [{"text": "x", "label": "1"}, )"
       R"({"text": "y, z", "label": "2"}, {"text": "7", "label": "3"}]}, "answerKey": "2"})",
       {.prompt = "{{query}}"}},
      {"a.csv", "query,choices,gold\nq,\"['x', 'y, z', '7']\",1.0\n", {}},
      {"a.csv",
       "question,choices,answerKey\nq,\"{'text': array(['x', 'y, z', '7'], dtype=object), "
       "'label': array(['A', 'B', 'C'], dtype=object)}\",B\n",
       {.prompt = "{{question}}"}},
      {"a.tsv", "query\tA\tB\tC\tD\tgold\nq\tx\ty, z\t7\t\tB\n", {}},
      {"a.csv",
       "key;c;b;a;asked\nB;7;y, z;x;q\n",
       {.query = "asked", .choices = {"a", "b", "c"}, .gold = "key"}},
      {"a.csv", "q,x,\"y, z\",7,,B\n", {.header = false, .prompt = "{{0}}", .letters = false}},
  }));
  CAPTURE(text);
  const std::vector<detail::ChoiceRow> rows = choice_rows_of(name, text, options);
  REQUIRE(rows.size() == 1);
  CHECK(rows[0].prompt == "q");
  CHECK(rows[0].choices == Strings{"x", "y, z", "7"});
  CHECK(rows[0].gold == 1);
}

TEST_CASE_METHOD(Workspace, "MMLU's own tables are asked by letter") {
  const auto rows = choice_rows_of("easy_sums_test.csv", "2+2?,3,4,5,None,B\n");
  CHECK(rows.at(0).subject == "easy_sums");
  CHECK(rows.at(0).description.ends_with("about easy sums.\n\n"));
  CHECK(rows.at(0).prompt == "2+2?\nA. 3\nB. 4\nC. 5\nD. None\nAnswer:");
  CHECK(rows.at(0).choices == Strings{"A", "B", "C", "D"});
  CHECK(rows.at(0).gold == 1);
}

TEST_CASE_METHOD(Workspace, "the other rows say whether a right choice is a number or a text") {
  const std::string start = "query,A,B,C,gold\none,1,2,3,1\n";
  CHECK(choice_rows_of("a.csv", start + "two,8,9,10,9\n").at(0).gold == 0);
  CHECK(choice_rows_of("a.csv", start + "two,8,9,10,0\n").at(0).gold == 1);
  CHECK_THAT(input_error_of([&] { choice_rows_of("a.csv", start); }),
             ContainsSubstring("a.csv:2: ") && ContainsSubstring("choice 0 or choice 1"));
  CHECK(
      choice_rows_of("a.csv", start, {.gold_format = ChoiceOptions::GoldFormat::Text}).at(0).gold ==
      0);
}

TEST_CASE_METHOD(Workspace,
                 "numbers that may count from 1 and blank questions are not passed over") {
  std::string text = "query,A,B,C,D,gold\n ,w,x,y,z,1\n";
  write("few.csv", text);
  log::set_level(log::Level::Info);
  CHECK_THAT(log_of([] { detail::read_choice_rows({"few.csv"}, {}); }),
             ContainsSubstring("may count from 1") &&
                 ContainsSubstring("few.csv:2: the question is blank"));
  for (int row = 0; row < 30; ++row) text += "q,w,x,y,z," + std::to_string(1 + (row % 3)) + "\n";
  CHECK_THAT(input_error_of([&] { choice_rows_of("a.csv", text); }),
             ContainsSubstring("set gold_format"));
  CHECK(
      choice_rows_of("a.csv", text, {.gold_format = ChoiceOptions::GoldFormat::FromZero})[0].gold ==
      1);
  CHECK(choice_rows_of("a.csv", text + "q,w,x,y,z,0\n")[0].gold == 1);
}

TEST_CASE_METHOD(Workspace, "a bad question is refused with its file, line and cause") {
  const auto [row, cause] = GENERATE(table<std::string, std::string>({
      {R"("query": "q", "choices": ["x", "y"], "gold": 2)", R"(gold_format = "from_1")"},
      {R"("query": "q", "choices": ["x", "y"], "gold": "C")", "names none of the row's 2"},
      {R"("query": "q", "choices": ["x", "y"], "gold": 0.5)", "names none"},
      {R"("query": "q", "choices": ["x", "y"], "gold": -1)", "answers are secret"},
      {R"("query": "q", "choices": ["x", "y"], "gold": "")", "answers are secret"},
      {R"("query": "q", "choices": ["x", "y"], "gold": [0])", "the right choice is array"},
      {R"("query": "q", "choices": ["x", "y"], "gold": true)", "the right choice is boolean"},
      {R"("query": "q", "choices": ["B", "A"], "gold": "A")", "choice 0 or choice 1"},
      {R"("query": "q", "choices": ["x", "y"])", R"(no field "gold")"},
      {R"("query": "q", "choices": ["x"], "gold": 0)", "at least 2 choices"},
      {R"("query": "q", "choices": "x or y", "gold": 0)", "expected a list of choices"},
      {R"("query": "q", "choices": ["x", null], "gold": 0)", "choice 1 is null"},
      {R"("query": "q", "choices": {"text": ["x", "y"], "label": ["A"]}, "gold": 0)", "1 labels"},
      {R"("query": ["q"], "choices": ["x", "y"], "gold": 0)", R"("query" is array)"},
  }));
  const std::string text =
      R"({"query": "q", "choices": ["x", "y"], "gold": 0})" + ("\n{" + row + "}");
  CHECK_THAT(input_error_of([&] { choice_rows_of("a.jsonl", text); }),
             ContainsSubstring("a.jsonl:2: ") && ContainsSubstring(cause));
}

TEST_CASE_METHOD(Workspace, "columns and prompts of multiple choice are not guessed at") {
  const auto [text, options, cause] = GENERATE(table<std::string, ChoiceOptions, std::string>({
      {"", {}, "has no rows"},
      {"query,A,B,gold\n", {}, "has no rows"},
      {"text,A,B,gold\nq,x,y,0\n", {}, "in the key `query`"},
      {"query,A,B,answer,label\nq,x,y,0,1\n", {}, "may be in any of label, answer"},
      {"query,A,B,C,gold\nq,x,,z,0\n", {}, "a.csv:2: choice 1 is empty"},
      {"query,A,B,gold\nq,x,y,0\n", {.prompt = "{{passage}}"}, R"(no column is named "passage")"},
      {"query,A,B,gold\nq,x,y,0\n", {.prompt = "{{query|trim}}"}, "the name of a column"},
      {"query,A,B,gold\nq,x,y,0\n", {.prompt = "{{query}}", .letters = true}, "put {{choices}}"},
  }));
  CHECK_THAT(input_error_of([&] { choice_rows_of("a.csv", text, options); }),
             ContainsSubstring(cause));
}

}  // namespace tactus::test
