// A CallbackHarness plays a run that has no model and no data: the test says what each loss is.
#include "callback.h"

#include <iostream>
#include <memory>
#include <vector>

#include "tactus/train/callback_harness.h"

namespace {

std::shared_ptr<tactus::Callback> new_callback() {
  return std::make_shared<MyPluginCallback>(MyPluginCallback::Options{.factor = 2});
}

bool counts_spikes() {
  tactus::CallbackHarness run(new_callback());
  for (const double loss : {4.0, 1.0, 1.5, 5.0, 4.0}) run.step(loss);
  return run.logged("loss_spikes") == std::vector<double>{0, 0, 0, 1, 1};
}

bool goes_on_after_resuming() {
  tactus::CallbackHarness run(new_callback());
  run.step(1);
  run.step(3);
  run.resume(new_callback());
  run.step(9);
  return run.logged("loss_spikes") == std::vector<double>{0, 1, 2};
}

}  // namespace

int main() {
  int failures = 0;
  const auto check = [&](const char* name, bool passed) {
    std::cout << (passed ? "passed: " : "FAILED: ") << name << '\n';
    if (!passed) ++failures;
  };
  check("it counts spikes", counts_spikes());
  check("it goes on after resuming", goes_on_after_resuming());
  return failures == 0 ? 0 : 1;
}
