#pragma once

#include "support/recipes.h"

#include "support/images.h"
#include "support/jobs.h"

namespace tactus::test {

/// Checks that two JSON values have one form and the same texts, and numbers within `tolerance`,
/// which is relative for those above 1. Paths and measures of the machine are left out.
// NOLINTNEXTLINE(misc-no-recursion)
inline void check_alike(const nlohmann::json& actual, const nlohmann::json& expected,
                        double tolerance) {
  if (expected.is_number_float()) {
    const double value = expected;
    REQUIRE_THAT(actual.get<double>(),
                 WithinAbs(value, tolerance * std::max(1.0, std::abs(value))));
  } else if (expected.is_array()) {
    REQUIRE(actual.size() == expected.size());
    for (std::size_t i = 0; i < actual.size(); ++i) check_alike(actual[i], expected[i], tolerance);
  } else if (expected.is_object()) {
    for (const auto& [key, value] : expected.items()) {
      CAPTURE(key);
      if (key.starts_with("speed/") || key.starts_with("memory/") || key == "file") continue;
      check_alike(actual.at(key), value, tolerance);
    }
  } else {
    REQUIRE(actual == expected);
  }
}

/// The Project, for runs on the test device that are compared with the CPU's.
struct DeviceProject : Project {
  /// The emulator takes its time over each token.
  DeviceProject() { write("held-out.txt", small_corpus(5, 2)); }

  /// Attention's dropout is the one thing that a GPU draws differently.
  static Strings steady() { return {"model.attention_probs_dropout_prob=0"}; }

  /// Four steps, with a checkpoint halfway. Adam would make much of a gradient that is only noise.
  static Strings brief() {
    return {"train.max_duration=4ba", "train.batch_size=4",
            "callbacks.checkpoint_saver.interval=2ba", "optimizer.eps=1e-4"};
  }

  struct TinyFamily {
    /// A whole [model].
    Strings model;
    /// Empty if it has no attention.
    std::string attention_dropout;

    Strings with_dropout(double rate) const {
      if (attention_dropout.empty()) return model;
      return model + Strings{std::format("model.{}={}", attention_dropout, rate)};
    }
  };

  /// Two layers, on the task that it is made for. One that is not named here has Llama's keys.
  static TinyFamily tiny(const std::string& family) {
    const Strings named = {"model=", "model.family=" + family};
    const Strings sizes = {"model.num_hidden_layers=2", "model.hidden_size=32",
                           "model.num_attention_heads=4", "model.intermediate_size=40"};
    const Strings bpe = {"tokenizer={type='bpe', vocab_size=300}"};
    const Strings decoder = named + bpe + Strings{"model.type=causal_lm"};
    if (family == "resnet") return {image_assignments(), ""};
    if (family == "vit") {
      return {image_assignments() + named + sizes +
                  Strings{"model.type=classifier", "model.image_size=32"},
              "attention_probs_dropout_prob"};
    }
    if (family == "bert") return {named + sizes, "attention_probs_dropout_prob"};
    if (family.ends_with("roberta")) return {named + sizes + bpe, "attention_probs_dropout_prob"};
    if (family == "distilbert") {
      return {named + Strings{"model.n_layers=2", "model.dim=32", "model.n_heads=4",
                              "model.hidden_dim=40"},
              "attention_dropout"};
    }
    if (family == "modernbert") {
      return {named + sizes + Strings{"model.local_attention=4"}, "attention_dropout"};
    }
    if (family == "gpt2") {
      return {decoder + Strings{"model.n_layer=2", "model.n_embd=32", "model.n_head=4",
                                "model.n_inner=40", "model.n_positions=64"},
              "attn_pdrop"};
    }
    return {decoder + sizes + Strings{"model.num_key_value_heads=2", "model.head_dim=8"},
            "attention_dropout"};
  }

  static void check_same_checkpoints(const fs::path& run, const fs::path& reference) {
    const fs::path latest = "checkpoints/latest";
    REQUIRE(names_in(run / latest) == names_in(reference / latest));
    for (const std::string& file : names_in(reference / latest)) {
      CAPTURE(file);
      if (!file.ends_with(".safetensors")) continue;
      CHECK((contents_of(run / latest / file) == contents_of(reference / latest / file)));
    }
  }

  /// A route that fails is replaced by a slower one, which would hide the failure.
  static void check_no_fallback(const std::string& log) {
    CHECK_THAT(log, !ContainsSubstring("the GPU's route"));
  }
};

}  // namespace tactus::test
