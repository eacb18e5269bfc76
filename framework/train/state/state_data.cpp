#include "train/state/state_data.h"

#include "ops/generator.h"

namespace tactus::detail {

void StateData::reopen() {
  requests.withdraw_stop();
  clock.forget_ending();
}

void StateData::seed_inference() {
  const RandomKey run(ops::generator_of(c10::kCPU).current_seed());
  const std::uint64_t seed = draws.next(run, clock.now().batch).bits();
  for (const c10::Device each : {c10::Device(c10::kCPU), device}) ops::seed_generator(each, seed);
}

nlohmann::json StateData::to_json() const {
  nlohmann::json saved = {{"user", user_state}};
  clock.save(saved);
  evaluations.save(saved);
  step.save(saved);
  requests.save(saved);
  return saved;
}

void StateData::load(const nlohmann::json& saved, const nlohmann::json& fingerprints) {
  clock.load(saved);
  evaluations.load(saved, fingerprints);
  step.load(saved);
  requests.load(saved);
  logged = {};
  if (!clock.has_length_of(saved)) reopen();
}

}  // namespace tactus::detail
