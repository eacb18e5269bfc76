#include "ops/comparison.h"
#include "support/small_bert.h"
#include "tactus/algorithms/gated_linear_units.h"
#include "tactus/tasks/encoder.h"
#include "tactus/train/model_features.h"

namespace tactus::test {
namespace {

struct GraphedBert : SmallBertIn<OnEachGpu> {
  GraphedBert() {
    if (!ops::is_ampere_or_later(test_device())) SKIP("needs flash attention");
  }

  TrainerSetup in_bf16(bool by_graphs, Time length = "1ba") const {
    TrainerSetup made = setup(length);
    made.train.batch_size = 8;
    made.run.precision = Precision::Bf16;
    made.run.cuda_graphs = by_graphs;
    return made;
  }

  // Each forward pass is checked to have taken the graphs, or not to have.
  static TrainerSetup expecting_graphs(bool expected, TrainerSetup made) {
    return with(std::move(made),
                at_event(Event::AFTER_FORWARD, -1, [=](const State& state, Control&) {
                  CHECK(routes_to(state.outputs().at("features")).contains("Replayed") == expected);
                }));
  }
};

// It keeps the embeddings of each of its passes.
struct ContrastingEncoder : tasks::Encoder, ContrastsSamples {
  using Encoder::Encoder;

  TensorMap forward(const Batch& batch) override {
    TensorMap outputs = Encoder::forward(batch);
    passes.push_back(outputs.at("embeddings").detach());
    return outputs;
  }
  at::Tensor sample_losses(const at::Tensor& embeddings) const override {
    return embeddings.mm(embeddings.t()).logsumexp(1);
  }

  Tensors passes;
};

}  // namespace

TEST_CASE_METHOD(GraphedBert, "CUDA graphs and their padding change only the rounding") {
  const std::int64_t microbatch = GENERATE(3, 8);
  // Attention's dropout is seeded once for a graph, and otherwise for each layer.
  family->attention_probs_dropout_prob = 0;
  const auto gradients = [&](bool by_graphs) {
    TrainerSetup made = in_bf16(by_graphs);
    made.train.microbatch_size = microbatch;
    made.algorithms = {std::make_shared<GatedLinearUnits>()};
    return last_gradients(expecting_graphs(by_graphs, made));
  };
  check_all_close(gradients(true), gradients(false), 2e-2, 1e-5);
}

TEST_CASE_METHOD(GraphedBert,
                 "CUDA graphs follow the weights, and modules that are put in eval mode") {
  family->attention_probs_dropout_prob = 0;
  family->hidden_dropout_prob = 0.5;
  const auto gradients = [&](bool by_graphs) {
    TrainerSetup made = in_bf16(by_graphs, "3ba");
    made.algorithms = {std::make_shared<Meddler>(Event::BATCH_END, [](State& state) {
      if (state.timestamp().batch == 2) state.model().eval();
      for (const at::Tensor& weight : state.model().parameters()) weight.detach().mul_(1.25);
    })};
    made.optimizer = std::make_shared<AdamW>(AdamWOptions{.lr = 0});
    return last_gradients(expecting_graphs(by_graphs, made));
  };
  check_all_close(gradients(true), gradients(false), 2e-2, 1e-5);
}

TEST_CASE_METHOD(GraphedBert, "a run with CUDA graphs and dropout resumes exactly") {
  const auto saving = [&](const fs::path& dir) {
    TrainerSetup made =
        with(in_bf16(true, "3ba"),
             std::make_shared<CheckpointSaver>(CheckpointSaverOptions{.interval = "1ba"}));
    made.run.dir = dir;
    return expecting_graphs(true, made);
  };
  CHECK_THROWS(fit(with(saving("broken"), crash_at(Event::BATCH_START, 2))));
  CHECK(identical(fit(saving("broken")), fit(saving("whole"))));
}

TEST_CASE_METHOD(GraphedBert, "with CUDA graphs, a gradient cache's passes draw the same dropout") {
  const bool is_tapped = GENERATE(false, true);
  family->attention_probs_dropout_prob = 0.5;
  const auto encoder =
      std::make_shared<ContrastingEncoder>(tasks::EncoderOptions{config}, tokenizer);
  TrainerSetup made = in_bf16(true);
  made.model = encoder;
  made.train.microbatch_size = 4;
  made.callbacks = {
      at_event(Event::BATCH_START, -1,
               [&](const State&, Control& control) {
                 if (is_tapped) control.tap("*", [](const std::string&, const at::Tensor&) {});
               }),
      at_event(Event::AFTER_FORWARD, -1, [&](const State& state, Control&) {
        CHECK(routes_to(state.outputs().at("embeddings")).contains("Replayed") != is_tapped);
      })};
  fit(made);
  REQUIRE(encoder->passes.size() == 4);
  CHECK(encoder->passes[0].equal(encoder->passes[2]));
  CHECK(encoder->passes[1].equal(encoder->passes[3]));
}

TEST_CASE_METHOD(GraphedBert, "CUDA graphs stay off for what they cannot replay") {
  const std::string cause = GENERATE("fp32", "ALiBi", "recomputation", "a tap");
  CAPTURE(cause);
  config.alibi = cause == "ALiBi";
  config.recomputation.activation = cause == "recomputation";
  TrainerSetup made = in_bf16(true);
  if (cause == "fp32") made.run.precision = Precision::Fp32;
  if (cause == "a tap") {
    made.callbacks.push_back(at_event(Event::BATCH_START, -1, [](const State&, Control& control) {
      control.tap("*", [](const std::string&, const at::Tensor&) {});
    }));
  }
  fit(expecting_graphs(false, made));
  CHECK(ops::is_gpu_route_enabled(ops::Operation::Graphs));
}

}  // namespace tactus::test
