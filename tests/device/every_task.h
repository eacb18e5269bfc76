#pragma once

#include "device/device_project.h"

namespace tactus::test {

inline fs::path golden_file(const char* name) {
  return source_folder() / "tests/parity/golden" / name;
}

inline Strings golden_rows(const char* type, const char* file) {
  return {"data.train.layout=", std::format("data.train.type={}", type),
          "data.train.files=" + golden_file(file).string(),
          "data.eval.files=" + golden_file(file).string(), "data.train.max_length=16",
          // Predictions that hardly differ would be ranked by their rounding.
          "model.initializer_range=0.2"};
}

// Each way to train a type of model. An unknown type throws, so that it gets added.
inline std::vector<Strings> ways_to_train(const std::string& type) {
  const Strings rows = golden_rows("jsonl", "jobs/rows.jsonl");
  const Strings others = rows + Strings{"data.train.field=other"};
  const Strings pairs = rows + Strings{"data.train.field=[text, match, other]"};
  const Strings preferences = golden_rows("preferences", "preferences/standard.jsonl") +
                              Strings{"data.train.max_length=32"};
  const Strings decoder = DeviceProject::tiny("llama").with_dropout(0);
  const std::map<std::string, std::vector<Strings>> ways = {
      {"masked_lm", {{"model.loss_average=sequence", "model.whole_word_masking=true"}}},
      {"bert_pretraining",
       {{"data.train.layout=", "data.train.files=documents.txt", "data.eval.files=documents.txt"}}},
      {"causal_lm", {DeviceProject::tiny("gpt2").with_dropout(0)}},
      {"classifier",
       {others + Strings{"data.train.label=flag", "model.class_weights=balanced"},
        others + Strings{"data.train.label=flag", "model.problem_type=binary"},
        others + Strings{"data.train.label=classes", "model.problem_type=multi_label",
                         "model.class_weights=balanced"}}},
      {"regressor", {others + Strings{"data.train.label=[x, y]"}}},
      {"tagger", {rows + Strings{"data.train.label=tags"}}},
      {"question_answerer",
       {golden_rows("squad", "jobs/squad.json") +
        Strings{"model.may_abstain=true", "data.train.stride=2"}}},
      {"embedder", {pairs, pairs + Strings{"train.microbatch_size=3"}}},
      {"dpo", {decoder + preferences + Strings{"model.loss=ipo", "model.sft_weight=0.5"}}},
      {"reward_model", {preferences, decoder + preferences}},
      // A step that samples must wait for the device, so only the first does. Its small rate keeps
      // the loss near 0, whatever is sampled in another precision.
      {"grpo",
       {{"model=", "model.from=" + golden_file("llama").string(), "model.generations=3",
         "model.max_new_tokens=1", "model.updates_per_rollout=4", "model.beta=0.1",
         "algorithms.lora.rank=2", "optimizer.lr=1e-4", "rewards.pattern.pattern=w[12]",
         "data.train=", "data.train.prompt=text",
         "data.train.files=" + golden_file("jobs/rows.jsonl").string(),
         "data.eval.files=" + golden_file("jobs/rows.jsonl").string()}}},
      {"torchscript",
       {{"model=", "model.file=" + golden_file("torchscript/tied.pt").string(),
         "data.train=", "data.train.type=tensors",
         "data.train.files=" + golden_file("torchscript/data.safetensors").string(),
         "data.eval.files=" + golden_file("torchscript/data.safetensors").string()}}},
      // It cannot be trained, and `predict --embeddings` runs it.
      {"encoder", {}}};
  const bool is_other_name = type.starts_with("bert_") && type != "bert_pretraining";
  return is_other_name ? std::vector<Strings>{} : ways.at(type);
}

inline std::vector<Strings> every_task() {
  std::vector<Strings> tasks;
  for (const std::string& type : standard_registry().models.types()) {
    for (const Strings& way : ways_to_train(type)) {
      tasks.push_back(way + Strings{"model.type=" + type});
    }
  }
  return tasks;
}

}  // namespace tactus::test
