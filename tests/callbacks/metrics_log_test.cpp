#include "tactus/callbacks/metrics_log.h"

#include "support/toys.h"

namespace tactus::test {

TEST_CASE_METHOD(Workspace,
                 "metrics.jsonl has a line for each step and evaluation, with what callbacks log") {
  TrainerSetup setup = saving_setup("run");
  setup.train.max_duration = "1ep";
  for (const Event event : {Event::BATCH_START, Event::EVAL_BATCH_END, Event::EPOCH_CHECKPOINT}) {
    setup.callbacks.push_back(at_event(event, -1, [=](const State&, Control& control) {
      control.log(std::string(to_string(event)), kNaN);
    }));
  }
  fit(setup);

  std::vector<nlohmann::json> lines = metrics_of("run");
  REQUIRE(lines.size() == 6);
  for (nlohmann::json& line : std::span(lines).first(5)) {
    CHECK(line["loss"] > 0);
    line.erase("loss");
  }
  CHECK(
      lines[0] ==
      R"({"kind":"train", "epoch":0, "batch":1, "sample":4, "token":0, "lr":0.05, "BATCH_START":null})"_json);
  CHECK(lines[3]["epoch"] == 1);
  CHECK(
      lines[4] ==
      R"({"kind":"eval", "epoch":1, "batch":4, "sample":14, "token":0, "evaluator":"eval", "count":6, "EVAL_BATCH_END":null})"_json);
  CHECK(
      lines[5] ==
      R"({"kind":"event", "epoch":1, "batch":4, "sample":14, "token":0, "event":"EPOCH_CHECKPOINT", "EPOCH_CHECKPOINT":null})"_json);
}

TEST_CASE_METHOD(Workspace, "a callback cannot log over a key of Tactus's") {
  CHECK_THROWS_WITH(fit(with(toy_setup(), at_event(Event::BATCH_END, 1,
                                                   [](const State&, Control& control) {
                                                     control.log("batch", 0);
                                                   }))),
                    ContainsSubstring("cannot log \"batch\""));
}

TEST_CASE_METHOD(Workspace, "half a line left by a kill is dropped, and lost lines get a warning") {
  CHECK_THROWS(fit(with(saving_setup("run"), crash_at(Event::BATCH_END, 6))));
  const std::string written = contents_of("run/metrics.jsonl");
  write("run/metrics.jsonl", written.substr(0, written.find('\n') + 20));
  CHECK_THAT(log_of([] { fit(saving_setup("run")); }), ContainsSubstring("lacks lines"));
  CHECK(metrics_of("run", "train").size() == 7);
}

}  // namespace tactus::test
