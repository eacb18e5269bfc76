// The same recipe on every layout. With TACTUS_EVERY_PAIR set, each resumes each of the others.
#include <cstdlib>
#include <iostream>

#include "support/layouts.h"

namespace tactus::test {
namespace {

std::vector<JobLayout> every_layout() {
  std::vector<JobLayout> layouts;
  for (int processes = 1; processes <= 4; ++processes) {
    for (const int tensor : {1, 2, 4}) {
      for (int stage = 0; stage <= 3 && processes % tensor == 0; ++stage) {
        layouts.push_back({processes, stage, tensor});
      }
    }
  }
  return layouts;
}

// Of the losses that `run` has, which begin at `first`.
double largest_loss_difference(const fs::path& run, const fs::path& reference, std::size_t first) {
  const std::vector<nlohmann::json> actual = metrics_of(run, "train");
  const std::vector<nlohmann::json> expected = metrics_of(reference, "train");
  REQUIRE(first + actual.size() == expected.size());
  double largest = 0;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const double loss = actual[i]["loss"];
    largest = std::max(largest, std::abs(loss - expected[first + i]["loss"].get<double>()));
  }
  return largest;
}

// Trains each variant alone and on each layout, and compares all that they log.
void check_on_layouts(const std::vector<Strings>& variants, const std::vector<JobLayout>& layouts) {
  ManyRuns runs;
  for (std::size_t i = 0; i < variants.size(); ++i) {
    runs.add({}, std::format("{}-alone", i), variants[i]);
    for (const JobLayout& each : layouts) {
      runs.add(each, std::format("{}-{}", i, each.name()), variants[i]);
    }
  }
  runs.train();
  for (std::size_t i = 0; i < variants.size(); ++i) {
    for (const JobLayout& each : layouts) {
      CAPTURE(variants[i], each.name());
      check_same_metrics(std::format("{}-{}", i, each.name()), std::format("{}-alone", i));
    }
  }
}

std::vector<JobLayout> hardest_layouts() { return {{3, 3, 1}, {4, 3, 2}, {4, 2, 2}}; }

Strings briefly(const std::string& family) {
  return sharded_family(family) + Strings{"train.max_duration=6ba", "train.eval_interval=3ba"};
}

}  // namespace

TEST_CASE_METHOD(Project, "every layout gives the same losses, and resumes the others",
                 "[layouts]") {
  const std::string family = GENERATE("bert", "llama");
  const std::vector<JobLayout> layouts = every_layout();
  ManyRuns runs;
  for (const JobLayout& layout : layouts) runs.add(layout, layout.name(), sharded_family(family));
  runs.train();
  const std::string alone = layouts[0].name();
  double largest = 0;
  for (const JobLayout& layout : layouts) {
    CAPTURE(family, layout.name());
    check_same_metrics(layout.name(), alone);
    largest = std::max(largest, largest_loss_difference(layout.name(), alone, 0));
  }

  const bool every_pair = std::getenv("TACTUS_EVERY_PAIR") != nullptr;
  std::vector<std::string> resumed;
  for (std::size_t to = 0; to < layouts.size(); ++to) {
    for (std::size_t from = 0; from < layouts.size(); ++from) {
      if (!every_pair && from != (to + 13) % layouts.size()) continue;
      const std::string source = layouts[from].name();
      runs.add(
          layouts[to], resumed.emplace_back(source + "-to-" + layouts[to].name()),
          sharded_family(family) + Strings{"run.resume=" + source + "/checkpoints/checkpoint-10",
                                           "callbacks.checkpoint_saver.enabled=false"});
    }
  }
  runs.train();
  for (const std::string& run : resumed) {
    largest = std::max(largest, largest_loss_difference(run, alone, 10));
  }
  CHECK(largest < 1e-4);
  if (!every_pair) return;
  std::cout << std::format("{}: {} layouts and {} resumes, with losses within {:.1e}\n", family,
                           layouts.size(), resumed.size(), largest);
}

TEST_CASE_METHOD(Project, "optimizers and algorithms mean the same on a sharded model") {
  const Strings bert = briefly("bert");
  check_on_layouts(
      {bert + Strings{"optimizer.type=lamb", "algorithms.gradient_clipping.method=adaptive",
                      "algorithms.layer_freezing={}", "callbacks.optimizer_monitor.interval=2ba"},
       bert + Strings{"optimizer.type=muon", "optimizer.ns_precision=fp32", "algorithms.ema={}",
                      "algorithms.gradient_clipping.method=value",
                      "algorithms.gradient_clipping.max_value=0.01"},
       bert + Strings{"optimizer={type='sgd', lr=0.1, momentum=0.9}", "algorithms.alibi={}",
                      "algorithms.gated_linear_units={}", "algorithms.label_smoothing={}",
                      "model.recompute_gelu=true", "model.loss_average=sequence"},
       bert + Strings{"model.recompute_layers=true", "train.batch_size=7",
                      "train.microbatch_size=2",
                      "callbacks.mask_sampler={texts=['the [MASK]'], interval='2ba'}"},
       bert + Strings{"train.batch_size=1", "metrics.top_k_accuracy={}"}},
      hardest_layouts());
}

TEST_CASE_METHOD(Project, "each family and task trains and generates the same when it is sharded") {
  write("pairs.csv",
        "a,b,label\nthe cat,a dog,1\nthe bird,a cat,0\na dog,the fish,1\na,the,0\n"
        "the the,a cat sees,1\n");
  const Strings rows =
      briefly("bert") +
      Strings{"data.eval.files=pairs.csv", "train.batch_size=5",
              "data.train={type='table', files=['pairs.csv'], held_out=0, max_length=32}"};
  const Strings generates = {
      "callbacks.generate={prompts=['the', 'a cat'], interval='3ba', max_new_tokens=4}"};
  check_on_layouts(
      {briefly("gpt2") + generates, briefly("qwen3") + Strings{"model.tie_word_embeddings=false"},
       briefly("modernbert"), rows + Strings{"model.type=classifier", "data.train.text=a"},
       // The correlation of predictions that hardly differ would be mostly rounding.
       rows + Strings{"model.type=regressor", "data.train.text=a", "model.initializer_range=0.2"},
       rows + Strings{"model.type=embedder", "data.train.text=[a, b]", "train.microbatch_size=2"}},
      hardest_layouts());
  CHECK(metrics_of("0-p4-s3-t2", "train").at(2).contains("samples"));
}

TEST_CASE_METHOD(Project, "an adapter on a sharded base trains the same, and is saved whole") {
  const std::string family = GENERATE("bert", "gpt2");
  train(briefly(family) + Strings{"run.dir=base"});
  const Strings tuning = briefly(family) + Strings{"model.from=base", "algorithms.lora.rank=3"};
  check_on_layouts({tuning, tuning + Strings{"algorithms.lora.frozen_weights=bf16",
                                             "algorithms.lora.rank=1", "algorithms.ema={}"}},
                   hardest_layouts());
  CHECK(names_in("1-p4-s3-t2/checkpoints/latest") == names_in("1-alone/checkpoints/latest"));
  train(tuning +
        Strings{"run.resume=0-p4-s3-t2/checkpoints/checkpoint-6", "train.max_duration=7ba"});
}

TEST_CASE_METHOD(Project, "a vocabulary whose logits need several tiles is split the same") {
  check_on_layouts({briefly("bert") + Strings{"model.vocab_size=400000", "model.hidden_size=4",
                                              "model.mask_probability=1", "train.batch_size=16",
                                              "train.max_duration=2ba",
                                              "callbacks.checkpoint_saver.enabled=false"}},
                   {{2, 0, 2}});
}

TEST_CASE_METHOD(Project,
                 "a sharded model trains in 16 bits as a whole one does, up to their rounding") {
  ManyRuns runs;
  const Strings precisions = {"bf16", "fp16"};
  for (const std::string& precision : precisions) {
    const Strings settings = sharded_family("gpt2") + Strings{"run.precision=" + precision};
    runs.add({}, precision + "-alone", settings);
    runs.add({4, 3, 2}, precision, settings);
  }
  runs.train();
  CHECK(largest_loss_difference("bf16", "bf16-alone", 0) < 2e-2);
  CHECK(largest_loss_difference("fp16", "fp16-alone", 0) < 2e-3);
}

TEST_CASE_METHOD(Project, "a user's optimizer gets whole tensors in stages 1 and 2") {
  check_on_layouts({briefly("bert") + Strings{"optimizer={type='normalized'}"}}, {{3, 1}, {3, 2}});
  CHECK(fs::exists("0-p3-s2-t1/checkpoints/latest/optimizer.safetensors"));
}

TEST_CASE_METHOD(Project,
                 "a step makes two gathers between hosts, and none after its backward pass") {
  if (TACTUS_MPI == 0) SKIP("they are counted through MPI, which this build lacks");
  const std::vector<JobLayout> layouts = {{2, 0}, {2, 2}, {4, 3, 2}};
  ManyRuns runs;
  for (const JobLayout& layout : layouts) {
    runs.add(layout, layout.name(),
             briefly("bert") + Strings{"callbacks.gather_counter={}", "train.eval_interval=1dur",
                                       "train.microbatch_size=2", "distributed.reduce=microbatch"});
  }
  runs.train();
  for (const JobLayout& layout : layouts) {
    const nlohmann::json step = metrics_of(layout.name(), "train").at(2);
    CHECK(step["gathers_in_last_step"] == 2);
    CHECK(step["gathers_after_backward"] == 0);
  }
}

}  // namespace tactus::test
