#include "tactus/data/replay_buffer.h"

#include <future>

#include "support/random_walk.h"
#include "support/toys.h"

namespace tactus::test {
namespace {

TensorMap numbered(std::int64_t first, std::int64_t end) {
  const at::Tensor x = at::arange(first, end, at::kFloat);
  return {{"x", x}, {"y", 2 * x}};
}

// What it adds depends on the model, as a policy's experience does.
struct Explorer : ReplayBuffer {
  Explorer() : ReplayBuffer({.capacity = 20, .min_size = 7}) {}

  void collect(RandomKey key, const State& /*state*/, Control& control) override {
    const at::Tensor tried = at::rand({3}) + key.uniform();
    const at::Tensor x = tried + control.predict({.per_sample = {{"x", tried}}}).at("y").sin();
    add({{"x", x}, {"y", 2 * x}});
    if (added() > 40) finish();
  }
};

TrainerSetup replaying(const fs::path& dir, std::shared_ptr<ReplayBuffer> buffer) {
  log::set_level(log::Level::Error);
  TrainerSetup setup = walk_setup(dir);
  setup.batch_source = std::move(buffer);
  setup.train = {.batch_size = 64};
  return setup;
}

}  // namespace

TEST_CASE_METHOD(Workspace, "a replay buffer grows, and then forgets its oldest samples") {
  const auto buffer = std::make_shared<ReplayBuffer>(ReplayBufferOptions{.capacity = 5});
  Trainer trainer(replaying("run", buffer));
  std::set<int> drawn;
  trainer.on(Event::BATCH_START, [&](const State& state, Control&) {
    for (const at::Tensor& x : state.batch().at("x").unbind()) drawn.insert(x.item<int>());
  });
  for (const auto& [first, end] : {std::pair(0, 1), {1, 4}, {4, 7}, {7, 20}}) {
    buffer->add(numbered(first, end));
    drawn.clear();
    trainer.fit("2ba");
    CHECK(buffer->size() == std::min(end, 5));
    CHECK(std::ssize(drawn) == buffer->size());
    CHECK(*drawn.begin() == end - buffer->size());
    CHECK(*drawn.rbegin() == end - 1);
  }
  buffer->finish();
  CHECK(trainer.fit().finished);
  buffer->reopen();
  trainer.reopen();
  CHECK_FALSE(trainer.fit("1ba").finished);
  CHECK(trainer.state().timestamp().batch == 9);
}

TEST_CASE_METHOD(Workspace, "a replay buffer that collects for itself resumes bit for bit") {
  const TensorMap expected = fit(replaying("whole", std::make_shared<Explorer>()));
  CHECK(metrics_of("whole").size() == 11);
  CHECK_THROWS(fit(with(replaying("run", std::make_shared<Explorer>()),
                        crash_at(Event::BATCH_END, GENERATE(6, 10)))));
  CHECK(identical(fit(replaying("run", std::make_shared<Explorer>())), expected));
}

TEST_CASE_METHOD(Workspace, "a replay buffer waits for another thread only if it is told to") {
  const auto impatient = std::make_shared<ReplayBuffer>(ReplayBufferOptions{.min_size = 4});
  impatient->add(numbered(0, 3));
  CHECK_THROWS_WITH(fit(replaying("one", impatient)),
                    ContainsSubstring("it has 3 samples, and its min_size is 4"));
  CHECK_THROWS_WITH(impatient->add({{"x", at::ones({2, 2})}, {"y", at::ones({2})}}),
                    ContainsSubstring("have \"x\" Float [], \"y\" Float [], and these have"));

  const auto patient = std::make_shared<ReplayBuffer>(ReplayBufferOptions{.wait = "1m"});
  Trainer trainer(replaying("two", patient));
  std::future<void> actor;
  trainer.on(Event::BEFORE_DATALOADER, [&](const State&, Control&) {
    actor = std::async(std::launch::async, [&] {
      const c10::InferenceMode acting;
      patient->add(numbered(0, 3));
    });
  });
  trainer.fit("1ba");
  CHECK(trainer.state().timestamp().sample == 64);
}

}  // namespace tactus::test
