#include "support/toys.h"

#include "support/chats.h"
#include "support/libraries.h"
#include "tasks/common/preference_samples.h"

namespace tactus::test {
namespace {

using tasks::ScoredPart;

TextDatasetOptions preference_file(const std::string& rows, const char* name = "p.jsonl") {
  write(name, rows);
  return {.files = {name}, .max_length = 2000, .format = FileFormat::Preferences};
}

TextDataset preferences_in(const TextDatasetOptions& options,
                           ScoredPart scored = ScoredPart::Answer) {
  return {options, with_turns(), tasks::preference_samples(scored)};
}

// Both sides of each pair, end to end.
Strings pairs_in(const TextDatasetOptions& options, ScoredPart scored = ScoredPart::Answer) {
  return briefly(preferences_in(options, scored), with_turns());
}

// With Q, A and B for a question and two answers, and O for another question.
std::string with_messages(std::string row) {
  for (const auto& [mark, message] :
       std::map<std::string, std::string>{{"@Q", R"({"role": "user", "content": "q"})"},
                                          {"@O", R"({"role": "user", "content": "other"})"},
                                          {"@A", R"({"role": "assistant", "content": "a"})"},
                                          {"@B", R"({"role": "assistant", "content": "b"})"}}) {
    while (row.find(mark) != std::string::npos) row.replace(row.find(mark), 2, message);
  }
  return row + "\n";
}

constexpr const char* kGoodPair = R"({"prompt": "q", "chosen": "a", "rejected": "b"})";

}  // namespace

TEST_CASE_METHOD(Workspace, "the layouts of preferences give the same pair") {
  const std::string row = GENERATE(
      R"({"prompt": [@Q], "chosen": [@A], "rejected": [@B], "id": 7})",
      R"({"chosen": [@Q, @A], "rejected": [@Q, @B]})",
      R"({"prompt": [@Q], "chosen": [@Q, @A], "rejected": [@Q, @B]})",
      R"({"prompt": "q", "chosen": [@A], "rejected": [@B]})",
      R"({"prompt": "q", "chosen": [@Q, @A], "rejected": [@Q, @B], "messages": [@Q, @A], "score_chosen": 8})",
      R"({"conversations": [{"from": "human", "value": "q"}], "chosen": {"from": "gpt", "value": "a"}, "rejected": {"from": "gpt", "value": "b"}})",
      R"({"instruction": "q", "input": "", "chosen": "a", "rejected": "b"})",
      R"({"system": "", "prompt": "q", "chosen": "a", "rejected": "b"})",
      R"({"messages": [@Q], "chosen": "a", "rejected": "b"})",
      R"({"messages": [@Q, @A], "rejected_response": "b"})",
      R"({"messages": [@Q, @A], "rejected_messages": [@Q, @B]})",
      R"({"input": {"messages": [@Q]}, "preferred_output": [@A], "non_preferred_output": [@B]})");
  CAPTURE(row);
  CHECK(pairs_in(preference_file(with_messages(row))) == Strings{"u:q$a:[a$]u:q$a:[b$]"});
}

TEST_CASE_METHOD(Workspace, "a preference keeps its system prompt, its history and its input") {
  CHECK(pairs_in(preference_file(R"({"system": "s", "history": [["h", "i"]], "instruction": "q",)"
                                 R"( "input": "x", "chosen": "a", "rejected": "b"})")) ==
        Strings{"s:s$u:h$a:i$u:q\nx$a:[a$]s:s$u:h$a:i$u:q\nx$a:[b$]"});
}

TEST_CASE_METHOD(Workspace, "strings are joined as they are, unless they are said to be a chat") {
  TextDatasetOptions options = preference_file(kGoodPair);
  CHECK(pairs_in(options) == Strings{"q[a$]q[b$]"});
  options.strings = PreferenceStrings::Chat;
  CHECK(pairs_in(options) == Strings{"u:q$a:[a$]u:q$a:[b$]"});
}

TEST_CASE_METHOD(Workspace, "a table of preferences may name its columns, and swap the sides") {
  TextDatasetOptions options =
      preference_file("question,chosen,rejected,gap\nq,b,a,1.5\nr,d,c,\n", "p.csv");
  options.chat = {
      .prompt = "question", .chosen = "rejected", .rejected = "chosen", .margin = "gap"};
  CHECK(pairs_in(options) == Strings{"q[a$]q[b$]", "r[c$]r[d$]"});
  CHECK(whole_batch(preferences_in(options)).at(tasks::kMargins).equal(at::tensor({1.5F, 0.0F})));
}

TEST_CASE_METHOD(Workspace, "a prompt under another name is taken or refused, and never dropped") {
  const std::string name = GENERATE("Prompt", "query", "QUESTION", "input_text");
  const nlohmann::json row = {{name, "q"}, {"chosen", "xa"}, {"rejected", "xb"}, {"by", "me"}};
  CHECK(pairs_in(preference_file(row.dump())) == Strings{"q[xa$]q[xb$]"});
  CHECK(pairs_in(preference_file(name + ",chosen,rejected\nq,xa,xb\n", "p.csv")) ==
        Strings{"q[xa$]q[xb$]"});
}

TEST_CASE_METHOD(Workspace, "whole texts may have other columns beside them") {
  CHECK(pairs_in(preference_file(
            R"({"source": "web", "chosen": "q Assistant: a", "rejected": "q Assistant: b"})")) ==
        Strings{"q Assistant:[ a$]q Assistant:[ b$]"});
  CHECK(pairs_in(preference_file("id,votes,chosen,rejected\nr1,3,xa,xb\n", "ids.csv")) ==
        Strings{"x[a$]x[b$]"});
  TextDatasetOptions options = preference_file("note,chosen,rejected\nq,xa,xb\n", "p.csv");
  CHECK_THAT(input_error_of([&] { pairs_in(options); }),
             ContainsSubstring(R"(p.csv:2: it has no "prompt", and "note" may be one)"));
  options.chat.prompt = "none";
  CHECK(pairs_in(options) == Strings{"x[a$]x[b$]"});
  options.files = preference_file(R"({"note": "q", "chosen": "xa", "rejected": "xb"})").files;
  CHECK(pairs_in(options) == Strings{"x[a$]x[b$]"});
}

TEST_CASE_METHOD(Workspace, "a bad preference gets its file, its line and its cause") {
  const auto [row, cause] = GENERATE(table<std::string, std::string>({
      {R"({"prompt": "q", "chosen": "a"})", R"(a "rejected" answer; it has "prompt", "chosen")"},
      {R"({"prompt": "q", "chosen": null, "rejected": "b"})", R"(a "chosen" answer)"},
      {R"({"messages": [@Q, @A]})", R"(a "chosen" answer)"},
      {R"({"prompt": "q", "chosen": 1, "rejected": 0})", R"("chosen" is a number)"},
      {R"({"prompt": [@Q], "chosen": [], "rejected": [@B]})", R"("chosen" has no messages)"},
      {R"({"chosen": [@Q, @A], "rejected": [@Q]})", R"("rejected" has no answer)"},
      {R"({"chosen": [@Q, @A], "rejected": [@O, @B]})", "the prompt differs"},
      {R"({"chosen": [@A], "rejected": [@B]})", "the prompt differs"},
      {R"({"prompt": "z", "chosen": [@Q, @A], "rejected": [@Q, @B]})", "prompt differs from"},
      {R"({"chosen": "a", "rejected": "b"})", "share no prompt"},
      {R"({"messages": [@Q, @A], "chosen": "b", "rejected": "c"})", "neither the chosen nor"},
      {R"({"system": "s", "prompt": "q", "chosen": "a", "rejected": "b"})", "unlike the rows"},
      {R"({"asked": "q", "chosen": "ab", "rejected": "ac"})", R"("asked" may be one)"},
      {R"({"query": "q", "question": "r", "chosen": "a", "rejected": "b"})", "any of"},
      {R"({"context": "c", "question": "q", "chosen": "a", "rejected": "b"})", "any of"},
      {R"({"prompt": "q", "chosen": "a", "rejected": "b", "margin": "x"})", R"("margin" is "x")"},
      {R"({"prompt": "q", "chosen": "a", "rejected": "b", "label": false})", "marks it as bad"},
      {R"({"prompt": "q", "chosen": "a", "rejected": "b", "weight": 2})", R"("weight" is 2)"},
      {R"({"prompt": "q", "chosen": "a", "rejected": "b", "images": ["x"]})", R"(has "images")"},
      {R"({"prompt": "q", "chosen": "a", "rejected": "b", "ref_chosen_logps": -1})",
       "ref_chosen_logps"},
      {R"({"prompt": [@Q], "chosen": [{"role": "assistant", "content": "a", "weight": 0}], "rejected": [@B]})",
       "a weight of 0"},
      {R"({"prompt": [@Q], "chosen": [{"role": "assistant", "content": "a", "reasoning": "r"}], "rejected": [@B]})",
       "drops the reasoning"},
  }));
  const auto options = preference_file(with_messages(kGoodPair) + with_messages(row));
  CHECK_THAT(input_error_of([&] { preferences_in(options); }),
             ContainsSubstring("p.jsonl:2: ") && ContainsSubstring(cause));
}

TEST_CASE_METHOD(Workspace, "a reward model may compare texts that share no prompt") {
  CHECK(pairs_in(preference_file(R"({"chosen": "good", "rejected": "bad"})"), ScoredPart::Whole) ==
        Strings{"[good$bad$]"});
}

TEST_CASE_METHOD(Workspace, "pairs that can teach nothing are left out and counted") {
  TextDatasetOptions options = preference_file(R"({"prompt": "q", "chosen": "a", "rejected": "a"}
{"prompt": "q", "chosen": " ", "rejected": "b"}
{"prompt": "a long prompt", "chosen": "a", "rejected": "b"}
{"prompt": "q", "chosen": "alike so far", "rejected": "alike until here"}
{"prompt": "q", "chosen": "a", "rejected": "far too long"}
{"prompt": "q", "chosen": "a", "rejected": "b"}
)");
  options.max_length = 5;
  Strings pairs;
  const std::string said = log_of([&] { pairs = pairs_in(options); });
  CHECK(pairs == Strings{"q[a$]q[far ]", "q[a$]q[b$]"});
  CHECK_THAT(said, ContainsSubstring("p.jsonl:1: its two answers are the same") &&
                       ContainsSubstring("p.jsonl:2: one of its answers is empty") &&
                       ContainsSubstring("p.jsonl:3: a max_length of 5 cuts away") &&
                       ContainsSubstring("(2 of 6 pairs)"));
  // A reward is about all of a text.
  CHECK(pairs_in(options, ScoredPart::Whole) == Strings{"q[a$]q[b$]"});

  options = preference_file(R"({"prompt": "q", "chosen": "a", "rejected": "a"})", "same.jsonl");
  CHECK_THAT(input_error_of([&] { preferences_in(options); }),
             ContainsSubstring("no pair is left"));
}

TEST_CASE_METHOD(Workspace, "preferences and other data are not taken for each other") {
  CHECK_THAT(input_error_of([] { chats_in(preference_file(kGoodPair)); }),
             ContainsSubstring(R"(of type "dpo" or "reward_model")"));
  CHECK_THAT(input_error_of([] { preferences_in(chat_file(kGoodPair)); }),
             ContainsSubstring(R"(type = "preferences")"));
}

TEST_CASE_METHOD(Workspace, "UltraFeedback's layout is read from Parquet") {
  needs_arrow();
  TextDatasetOptions options = preference_file("");
  options.files = {source_folder() / "tests/fixtures/arrow/preferences.parquet"};
  const TextDataset data = preferences_in(options, ScoredPart::Whole);
  CHECK(briefly(data, with_turns()) == Strings{"u:q$a:[a$]u:q$a:[b$]"});
  CHECK(whole_batch(data).at(tasks::kMargins).item<double>() == 2.5);
}

TEST_CASE_METHOD(Workspace, "LLaMA-Factory's demo of preferences is read whole") {
  TextDatasetOptions options = preference_file("");
  options.files = {shared_data("chats/dpo_en_demo.json")};
  options.max_length = 100'000;
  CHECK(preferences_in(options).size() == 300);
}

}  // namespace tactus::test
