#pragma once

#include <format>

#include "support/jobs.h"

namespace tactus::test {

/// A workspace with recipe.toml: GRPO on a very small Llama, with ten prompts in order, four steps
/// an epoch, and a reward for answers that have a word from w20 to w29.
struct GrpoProject : Workspace {
  GrpoProject() {
    std::string rows;
    for (int i = 0; i < 10; ++i) {
      rows += std::format(R"({{"prompt": "w{} w{} w7", "id": "row-{}"}})", 5 + i, 50 - i, i) + "\n";
    }
    write("prompts.jsonl", rows);
    write("held-out.jsonl", R"({"prompt": "w30", "id": "held-0"}
{"prompt": "w31 w5", "id": "held-1"})");
    write("recipe.toml", std::format(R"(run = {{dir = "run", device = "cpu"}}
model = {{type = "grpo", from = "{}", generations = 4, max_new_tokens = 6}}
data.train.files = ["prompts.jsonl"]
data.eval.files = ["held-out.jsonl"]
train = {{max_duration = "6ba", batch_size = 3, eval_interval = "3ba", shuffle = false}}
optimizer = {{lr = 3e-3, eps = 1e-4}}
scheduler.type = "constant"
rewards = [{{type = "pattern", pattern = 'w2\d'}}]
callbacks = [{{type = "checkpoint_saver", interval = "3ba", keep = "all"}}]
)",
                                     (source_folder() / "tests/parity/golden/llama").string()));
  }
};

}  // namespace tactus::test
