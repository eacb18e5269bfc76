#include "support/recipes.h"
#include "tactus/tasks/masking.h"

namespace tactus::test {
namespace {

std::vector<Batch> batches_of(Assembled& built) {
  std::vector<Batch> batches;
  built.setup.run.dir.clear();
  built.setup.callbacks = {at_event(Event::BATCH_START, -1, [&](const State& state, Control&) {
    batches.push_back(state.batch());
  })};
  fit(built.setup);
  return batches;
}

std::int64_t longest_in(const Batch& batch) {
  return at::tensor(batch.offsets).diff().max().item<std::int64_t>();
}

Strings all_shapers() {
  return {"algorithms.seq_length_warmup.duration=0.7dur", "algorithms.seq_length_warmup.step=1",
          "algorithms.batch_size_warmup.duration=0.7dur",
          "algorithms.mask_rate_schedule.initial_rate=0.6"};
}

}  // namespace

TEST_CASE_METHOD(Project, "samples grow in steps, keep their separator, and count as cut") {
  Assembled built({"data.train.layout=windows", "train.batch_size=2",
                   "algorithms.seq_length_warmup.duration=6ba", "train.shuffle=false"});
  Batches lengths;
  for (const Batch& batch : batches_of(built)) {
    lengths.push_back(longest_in(batch));
    CHECK(batch.at("input_ids")[batch.offsets[1] - 1].item<int>() ==
          built.setup.model->tokenizer()->special().separator);
  }
  lengths.resize(8);
  CHECK(lengths == Batches{8, 8, 16, 16, 24, 24, 32, 32});
}

TEST_CASE_METHOD(Project, "with a token budget, shorter samples make more of them") {
  Assembled built({"train.batch_size=64tok", "algorithms.seq_length_warmup.min_length=4"});
  const std::vector<Batch> batches = batches_of(built);
  CHECK(batches.front().samples() == 16);
  CHECK(batches.front().tokens() == 64);
  CHECK(batches.back().samples() < 8);
}

TEST_CASE_METHOD(Project,
                 "growing batches cover each epoch once, and the schedule ends with the run") {
  fit(Assembled({"train.max_duration=2ep", "scheduler.warmup=0ba",
                 "algorithms.batch_size_warmup.duration=1ep"})
          .setup);
  const std::map<std::int64_t, double> samples = logged("run", "sample");
  CHECK(samples.at(1) == 2);
  CHECK(samples.rbegin()->second == 76);
  CHECK(samples.size() > 10);
  for (const auto& [batch, rate] : logged("run", "lr")) {
    const double before = batch == 1 ? 0 : samples.at(batch - 1);
    CHECK_THAT(rate, WithinRel(1e-2 * (1 - (before / 76)), 1e-9));
  }
}

TEST_CASE_METHOD(Project, "the masking rate follows its schedule, and evaluation keeps its own") {
  write("train.txt", small_corpus(1000));
  Assembled built(
      {"train.batch_size=1000", "train.max_duration=3ba",
       "algorithms.mask_rate_schedule={initial_rate=0.8, final_rate=0.2, duration='2ba'}"});
  built.setup.evaluators[0].data = built.setup.train_data;
  std::vector<double> shares;
  const auto note = [&](const State& state, Control&) {
    const auto masked = state.batch().at("labels").ne(kNoLabel).sum().item<double>();
    shares.push_back(masked / static_cast<double>(state.batch().tokens() - 2000));
  };
  fit(with(with(built.setup, at_event(Event::BATCH_START, -1, note)),
           at_event(Event::EVAL_BATCH_START, -1, note)));
  check_close(at::tensor(shares), at::tensor({0.8, 0.5, 0.2, 0.15}), 0.02);
  CHECK(logged("run", "mask_rate") == std::map<std::int64_t, double>{{1, 0.8}, {2, 0.5}, {3, 0.2}});
}

TEST_CASE_METHOD(Project, "prefetching changes no shaped batch, even against wall time") {
  const std::string length = GENERATE("3ep", "1500tok", "14s");
  const auto shaped_with = [&](const std::string& threads) {
    Strings assignments = all_shapers();
    assignments.insert(assignments.end(),
                       {"train.max_duration=" + length, "train.loader_threads=" + threads});
    Assembled built(assignments);
    built.setup.clock = [ticks = 0]() mutable { return std::chrono::seconds(++ticks); };
    std::vector<at::Tensor> all;
    for (const Batch& batch : batches_of(built)) {
      all.insert(all.end(), {at::tensor(batch.offsets), batch.at("labels")});
    }
    return at::cat(all);
  };
  CHECK(shaped_with("0").equal(shaped_with("3")));
}

}  // namespace tactus::test
