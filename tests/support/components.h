#pragma once

#include <format>

#include "support/http_server.h"
#include "support/images.h"

// How to put any registered component into the Project's recipe.
namespace tactus::test {

// What a type needs in order to be valid, or to act within twelve steps. A type that is not here
// runs with its defaults.
inline Strings keys_for(const std::string& type) {
  static const std::map<std::string, Strings> keys = {
      {"activation_monitor", {"interval=2ba"}},
      {"alternating", {"turns=[{name='body', match='bert.*'}, {name='head', match='cls.*'}]"}},
      {"checkpoint_saver", {"best_metric=loss"}},
      {"distillation", {"teacher=base"}},
      {"early_stopper", {"metric=train_loss", "interval=4ba", "patience=4ba", "min_delta=9"}},
      {"ema", {"half_life=3ba"}},
      {"eval_mode_guard", {"modules=bert.embeddings"}},
      {"generate", {"prompts=the"}},
      {"gradient_clipping", {"method=adaptive"}},
      {"layer_freezing", {"start=0ba", "end=10ba"}},
      {"mask_sampler", {"texts=the [MASK] purrs"}},
      {"optimizer_monitor", {"interval=2ba"}},
      {"reduce_on_plateau", {"metric=train_loss", "interval=2ba", "patience=1", "threshold=0.9"}},
      {"seq_length_warmup", {"duration=0.8dur", "min_length=4", "step=2"}},
      {"batch_size_warmup", {"duration=0.8dur"}},
      {"swa", {"start=2ba"}},
      {"threshold_stopper", {"metric=train_loss", "interval=8ba", "threshold=9"}},
      {"multi_step", {"milestones=[4ba, 9ba]"}},
  };
  return keys.contains(type) ? keys.at(type) : Strings{};
}

inline bool needs_images(const std::string& type) {
  return type == "mixup" || type == "cutmix" || type == "progressive_resizing";
}

// What a type needs of the rest of the recipe. The run that it is compared with has this too.
inline Strings surroundings_for(const std::string& type) {
  if (needs_images(type)) return image_assignments();
  if (type == "alternating") return {"optimizer="};
  if (type == "low_precision_layernorm") return {"run.precision=bf16"};
  if (type == "lora" || type == "distillation") return {"model.from=base"};
  if (type != "generate") return {};
  return {"model=",          "model.type=causal_lm", "model.family=gpt2",
          "model.n_layer=1", "model.n_embd=16",      "model.n_head=2"};
}

inline Strings assignments_for(const std::string& table, const std::string& type) {
  if (type == "mlflow") {
    static const HttpServer broken([](const auto&) { return HttpServer::Response{503}; });
    setenv("NO_PROXY", "127.0.0.1", 1);
    return {"callbacks.mlflow.tracking_uri=" + broken.url(), "callbacks.mlflow.flush_timeout=0s"};
  }
  const std::string path = table.ends_with('s') ? table + "." + type : table;
  Strings assignments = {path + ".type=" + type};
  for (const std::string& key : keys_for(type)) {
    assignments.push_back(std::format("{}.{}", path, key));
  }
  return assignments;
}

}  // namespace tactus::test
