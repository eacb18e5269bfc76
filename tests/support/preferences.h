#pragma once

#include <format>

#include "support/jobs.h"
#include "support/written_text.h"

namespace tactus::test {

/// A workspace with recipe.toml: DPO of the tiny Llama in the folder `base`, for 6 steps of 2 an
/// epoch, that evaluates and saves every 3 into the folder `run`.
struct PreferenceProject : Workspace {
  PreferenceProject() {
    fs::copy(golden / "policy", "base");
    fs::copy(golden / "conversational.jsonl", "train.jsonl");
    fs::copy(golden / "standard.jsonl", "held-out.jsonl");
    write("recipe.toml", R"(run = {dir = "run", device = "cpu"}
model = {type = "dpo", from = "base"}
data.train = {files = ["train.jsonl"], max_length = 44}
data.eval.files = ["held-out.jsonl"]
train = {max_duration = "6ba", batch_size = 4, eval_interval = "3ba"}
optimizer = {lr = 3e-3, eps = 1e-4, weight_decay = 0}
scheduler.type = "constant"
callbacks = [{type = "checkpoint_saver", interval = "3ba", keep = "all"}]
)");
  }

  static Strings with_lora() {
    return {"algorithms.lora={rank=3, alpha=5, targets=['q_proj', 'v_proj', 'down_proj']}"};
  }
  /// One of those that PEFT made.
  Strings from_adapter(const std::string& name) const {
    return with_lora() + Strings{"load.from=" + (golden / name).string(), "load.weights_only=true"};
  }

  fs::path golden = source_folder() / "tests/parity/golden/preferences";
};

}  // namespace tactus::test
