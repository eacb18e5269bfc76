#include "train/state/state_data.h"

namespace tactus::detail {

void StateData::reopen() {
  requests.withdraw_stop();
  clock.forget_ending();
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
