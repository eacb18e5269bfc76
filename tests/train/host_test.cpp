#include <ATen/Parallel.h>
#include <c10/core/CPUAllocator.h>

#include <future>

#include "support/toys.h"
#include "tactus/ops/dropout.h"

// A Trainer as a guest in someone's program.
namespace tactus::test {
namespace {

struct JitteredPoints : Points {
  using Points::Points;

  Batch load(std::span<const std::int64_t> indices) const override {
    Batch batch = Points::load(indices);
    at::Tensor& x = batch.per_sample.at("x");
    x = x + (0.1 * at::randint(3, x.sizes())) + (0.1 * at::randn_like(x));
    x = at::dropout(x.index_select(1, at::randperm(3)), 0.2, /*train=*/true);
    return batch;
  }
};

TrainerSetup jittered(TrainerSetup setup, std::int64_t loader_threads) {
  setup.train_data = std::make_shared<JitteredPoints>(14);
  setup.train.loader_threads = loader_threads;
  return setup;
}

}  // namespace

TEST_CASE_METHOD(Workspace, "random calls in a dataset are exact on any threads, and on resuming") {
  const TensorMap expected = fit(jittered(toy_setup(), 0));
  CHECK_FALSE(identical(expected, fit(toy_setup())));
  for (const int threads : {1, 3}) CHECK(identical(fit(jittered(toy_setup(), threads)), expected));
  CHECK_THROWS(fit(with(jittered(saving_setup("run"), 2), crash_at(Event::BATCH_END, 7))));
  CHECK(identical(fit(jittered(saving_setup("run"), 1)), expected));

  TrainerSetup reseeded = jittered(toy_setup(), 1);
  reseeded.train.shuffle = false;
  std::vector<at::Tensor> first_batches;
  fit(with(reseeded, at_event(Event::AFTER_DATALOADER, -1, [&](const State& state, Control&) {
             if (state.timestamp().batch_in_epoch == 0) {
               first_batches.push_back(state.batch().at("x"));
             }
           })));
  CHECK_FALSE(first_batches.at(0).equal(first_batches.at(1)));
}

TEST_CASE_METHOD(Workspace, "a dataset learns its samples' keys, and whether they are to train") {
  struct Marked : Points {
    using Points::Points;
    Batch load_for(const SampleRequest& request) const override {
      Batch batch = load(request.indices);
      batch.per_sample["key"] = ops::bits_of(request.keys);
      batch.per_sample["trains"] = at::full({batch.samples()}, request.is_training);
      return batch;
    }
  };
  TrainerSetup setup = toy_setup();
  setup.train_data = setup.evaluators[0].data = std::make_shared<Marked>(14);
  setup.evaluators[0].max_batches = 1;
  std::map<std::string_view, bool> trains;
  fit(with(setup, std::make_shared<Watcher>([&](Event event, const State& state, Control&) {
             if (event != Event::BATCH_START && event != Event::EVAL_BATCH_START) return;
             CHECK(state.batch().on_host().at("key").equal(ops::bits_of(state.batch().keys)));
             trains[to_string(event)] = state.batch().on_host().at("trains").any().item<bool>();
           })));
  CHECK(trains.at("BATCH_START"));
  CHECK_FALSE(trains.at("EVAL_BATCH_START"));
}

TEST_CASE_METHOD(Workspace, "a Trainer leaves the host's seed, threads and allocator alone") {
  const int threads = at::get_num_threads();
  const c10::Allocator* const allocator = c10::GetCPUAllocator();
  at::manual_seed(5);
  const at::Tensor expected = at::rand({3, 8});

  at::manual_seed(5);
  TrainerSetup setup = jittered(toy_setup(), 1);
  setup.run.threads = threads + 1;
  Trainer trainer(with(setup, at_event(Event::BATCH_END, -1, [&](const State&, Control&) {
                         CHECK(at::get_num_threads() == threads + 1);
                       })));
  for (const at::Tensor& row : expected.unbind()) {
    CHECK(at::rand({8}).equal(row));
    CHECK(at::get_num_threads() == threads);
    CHECK(c10::GetCPUAllocator() == allocator);
    trainer.fit("4ba");
  }
}

TEST_CASE_METHOD(Workspace, "each inference draws anew, whatever others have drawn") {
  const auto draws = [](bool has_rival) {
    const TrainerSetup setup = toy_setup();
    const auto rival = at_event(Event::BATCH_END, -1, [](const State&, Control& control) {
      control.infer([](Model&) { at::rand({}); });
    });
    Trainer trainer(has_rival ? with(setup, rival) : setup);
    std::set<double> drawn;
    const auto draw = [&](Model&) { drawn.insert(at::rand({}, at::kDouble).item<double>()); };
    trainer.on(Event::BATCH_END, [&](const State&, Control& control) {
      for (int call = 0; call < 2; ++call) control.infer(draw);
    });
    trainer.fit();
    for (int call = 0; call < 2; ++call) trainer.infer(draw);
    return drawn;
  };
  CHECK(draws(false).size() == 22);
  CHECK(draws(true) == draws(false));
}

TEST_CASE_METHOD(Workspace, "two Trainers in one process train as each would alone") {
  const auto seeded = [](int seed) {
    TrainerSetup setup = jittered(toy_setup(), 1);
    setup.run.seed = seed;
    setup.run.device = Device::Cpu;
    setup.train.max_duration = "40ba";
    return setup;
  };
  Trainer first(seeded(1));
  Trainer second(seeded(2));
  SECTION("in turns") {
    while (!first.fit("3ba").finished) second.fit("2ba");
    second.fit();
  }
  SECTION("at once") {
    std::future<FitResult> other = std::async(std::launch::async, [&] { return second.fit(); });
    first.fit();
    other.get();
  }
  CHECK(identical(first.state().model().weights(), fit(seeded(1))));
  CHECK(identical(second.state().model().weights(), fit(seeded(2))));
}

}  // namespace tactus::test
