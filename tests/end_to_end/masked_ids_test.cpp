#include "support/tables.h"

namespace tactus::test {
namespace {

struct TokenizedRows : Workspace {
  TokenizedRows() {
    fs::copy(source_folder() / "tests/parity/golden/prompts/model", "model");
    write("recipe.toml", R"(run = {dir = "run", device = "cpu"}
model = {type = "causal_lm", from = "./model"}
data.train = {type = "jsonl", files = ["rows.jsonl"], field = "input_ids"}
train.max_duration = "1ba"
)");
  }
};

}  // namespace

// The ids 64 to 67 are the letters a to d.
TEST_CASE_METHOD(TokenizedRows, "a decoder learns only the token ids that their row marks") {
  write("rows.jsonl",
        GENERATE(R"({"input_ids": [64, 65, 66, 67], "labels": [-100, -100, 66, 67]})",
                 R"({"input_ids": [64, 65, 66, 67], "completion_mask": [0, 0, 1, 1]})",
                 R"({"input_ids": [9, 64, 65, 66, 67], "assistant_masks": [0, 0, 0, 1, 1], )"
                 R"("attention_mask": [0, 1, 1, 1, 1]})"));
  CHECK_THAT(TableProject::check().out, ContainsSubstring("  a b c d → \"cd\"\n"));
}

TEST_CASE_METHOD(TokenizedRows,
                 "labels that were shifted, or that a window would part, are refused") {
  write("rows.jsonl", R"({"input_ids": [64, 65, 66], "labels": [65, 66, -100]})");
  CHECK_THAT(TableProject::check().err,
             ContainsSubstring(R"(rows.jsonl:1: "labels" has 65 for the token 64)"));
  write("rows.jsonl", R"({"input_ids": [64, 65, 66, 67], "labels": [-100, -100, -100, 67]})");
  CHECK_THAT(TableProject::check({"data.train.max_length=3"}).err,
             ContainsSubstring("rows.jsonl:1: its 4 tokens have labels, and a window holds 3"));
}

}  // namespace tactus::test
