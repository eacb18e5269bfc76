#include "tactus/algorithms/weight_average.h"

#include <ATen/ATen.h>

#include "tactus/train/model.h"
#include "tactus/train/saved_state.h"

namespace tactus::detail {

bool WeightAverage::matches(Event event, const State& state) const {
  return event == Event::BATCH_END && state.progress().fraction_of(start_) >= 1 &&
         interval_.includes_step(state, event);
}

void WeightAverage::apply(Event /*event*/, State& state, Control& /*control*/) {
  TensorMap& averages = state.averaged_weights();
  if (averages.empty()) count_ = 0;
  const double share = share_of_next(state.progress(), count_, latest_);
  for (const auto& [name, parameter] : state.model().unique_parameters()) {
    if (at::Tensor& average = averages[name]; average.defined()) {
      average.lerp_(parameter.detach(), share);
    } else {
      average = parameter.detach().clone();
    }
  }
  ++count_;
  latest_ = state.timestamp();
}

void WeightAverage::save_state(SavedState& saved) const {
  saved.values = {{"count", count_}, {"latest", latest_}};
}

void WeightAverage::load_state(const SavedState& saved) {
  saved.values.at("count").get_to(count_);
  saved.values.at("latest").get_to(latest_);
}

}  // namespace tactus::detail
