#include "support/recipes.h"
#include "tactus/train/top_k_accuracy.h"

namespace tactus::test {

TEST_CASE("a lambda subscribes to one event, and can disconnect itself") {
  Batches seen;
  Subscription once;
  Subscription never;
  {
    Trainer trainer(toy_setup());
    trainer.on(Event::EPOCH_END,
               [&](const State& state, Control&) { seen.push_back(state.timestamp().batch); });
    once = trainer.on(Event::BATCH_END, [&](const State& state, Control&) {
      seen.push_back(-state.timestamp().batch);
      once.disconnect();
    });
    never =
        trainer.on(Event::BATCH_END, [](const State&, Control&) { FAIL("it was disconnected"); });
    never.disconnect();
    trainer.fit();
  }
  never.disconnect();
  CHECK(seen == Batches{-1, 4, 8});

  Trainer failing(toy_setup());
  failing.on(Event::BATCH_END, [](const State&, Control&) { throw Error("oops"); });
  CHECK_THROWS_WITH(failing.fit(), R"(callback "subscriber" failed at BATCH_END: oops)");
}

TEST_CASE("predicting from a callback, even in mid-step, leaves training as it was") {
  const Event event = GENERATE(Event::BATCH_START, Event::AFTER_LOSS, Event::EVAL_AFTER_FORWARD);
  const TensorMap weights =
      fit(with(toy_setup(), at_event(event, -1, [](const State& state, Control& control) {
                 CHECK_FALSE(control.predict(state.batch()).at("y").requires_grad());
               })));
  CHECK(identical(weights, fit(toy_setup())));
}

TEST_CASE_METHOD(Project, "held modules stay in eval mode through training and evaluation") {
  const Assembled built({"callbacks.eval_mode_guard.modules=*.layer.0.attention"});
  fit(with(built.setup, at_event(Event::BEFORE_FORWARD, -1, [](const State& state, Control&) {
             Strings in_eval_mode;
             for (const auto& module : state.model().named_modules("", false)) {
               if (!module.value()->is_training()) in_eval_mode.push_back(module.key());
             }
             CHECK(in_eval_mode.size() == 8);
             CHECK(in_eval_mode.at(0) == "bert.encoder.layer.0.attention");
           })));
  const Outcome misspelt =
      run_tactus({"check", "recipe.toml", "--set", "callbacks.eval_mode_guard.modules=encoder"});
  CHECK(misspelt.status == 2);
  CHECK_THAT(misspelt.err, ContainsSubstring(R"("encoder" matches no module; the model has bert)"));
}

TEST_CASE_METHOD(Project, "the sampler shows filled masks, and changes nothing") {
  const Assembled built({"callbacks.mask_sampler={texts=['the [MASK] purrs'], interval='6ba'}"});
  TensorMap weights;
  CHECK_THAT(
      log_of([&] { weights = fit(built.setup); }),
      ContainsSubstring("At batch 6: the [MASK] purrs") && ContainsSubstring("At batch 12: "));
  CHECK(identical(weights, fit(Assembled({"run.dir=plain"}).setup)));
  CHECK_THAT(input_error_of([] { fit(Assembled({"callbacks.mask_sampler.texts=no mask"}).setup); }),
             ContainsSubstring(R"(texts: "no mask": it has no [MASK])"));
}

TEST_CASE_METHOD(Project, "each evaluator has its own data, interval and batch limit") {
  const std::string microbatch = GENERATE("auto", "3");
  fit(Assembled({"evaluators.quick={files='train.txt', interval='1ep', max_batches=2}",
                 "evaluators.eval.max_batches=100", "train.microbatch_size=" + microbatch})
          .setup);
  Strings scored;
  for (const nlohmann::json& line : metrics_of("run", "eval")) {
    scored.push_back(nlohmann::json{line["evaluator"], line["batch"], line["count"]}.dump());
  }
  CHECK(scored == Strings{R"(["eval",4,20])", R"(["quick",5,16])", R"(["eval",8,20])",
                          R"(["quick",10,16])", R"(["eval",12,20])", R"(["quick",12,16])"});
}

TEST_CASE_METHOD(Project, "a recipe's metric sees the logits, and starts afresh each time") {
  fit(Assembled({"metrics.first={type='top_k_accuracy', k=1}",
                 "metrics.all={type='top_k_accuracy', k=9999}"})
          .setup);
  CHECK(logged("run", "first", "eval") == logged("run", "accuracy", "eval"));
  CHECK(logged("run", "first", "eval").at(12) > 0);
  CHECK(logged("run", "all", "eval").at(12) == 1);
  for (const std::string name : {"accuracy", "loss"}) {
    CHECK_THAT(
        input_error_of([&] { fit(Assembled({"metrics." + name + ".type=top_k_accuracy"}).setup); }),
        ContainsSubstring("named \"" + name + "\""));
  }
}

TEST_CASE_METHOD(Project, "a time budget takes a warm-up that is a share of it") {
  Assembled built({"train.max_duration=30m", "scheduler.type=cosine", "scheduler.warmup=0.1dur",
                   "train.eval_interval=1dur", "data.eval="});
  built.setup.clock = [minutes = 0]() mutable { return std::chrono::minutes(minutes++); };
  fit(built.setup);
  const std::map<std::int64_t, double> rates = logged("run", "lr");
  CHECK(rates.size() == 30);
  CHECK_THAT(rates.at(2), WithinRel(1e-2 / 3));
  CHECK(rates.at(4) == 1e-2);
  CHECK_THAT(rates.at(13), WithinRel(0.75e-2, 1e-9));
}

TEST_CASE_METHOD(Workspace, "a stop is put down to the algorithm or subscriber that asked for it") {
  struct Quitter : Algorithm {
    bool matches(Event event, const State& /*state*/) const override {
      return event == Event::BATCH_END;
    }
    void apply(Event /*event*/, State& /*state*/, Control& control) override {
      control.request_stop("enough");
    }
  };
  const std::string asker = GENERATE("quitter", "subscriber");
  TrainerSetup setup = saving_setup("run");
  if (asker == "quitter") {
    setup.algorithms.emplace_back(std::make_shared<Quitter>())->set_name(asker);
  }
  {
    Trainer trainer(setup);
    trainer.on(Event::BATCH_END,
               [](const State&, Control& control) { control.request_stop("enough"); });
    trainer.fit();
  }
  CHECK_THAT(log_of([] { fit(saving_setup("run")); }),
             ContainsSubstring('"' + asker + "\" stopped it"));
}

}  // namespace tactus::test
