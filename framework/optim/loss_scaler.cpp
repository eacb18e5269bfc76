#include "optim/loss_scaler.h"

#include <ATen/ATen.h>

#include <nlohmann/json.hpp>

namespace tactus {
namespace {

// Far inside the range of fp32, in which the loss is scaled.
constexpr double kGreatestScale = 0x1p60;

}  // namespace

void LossScalerOptions::declare(OptionSet& options) {
  options.add("initial_scale", initial_scale, "What the loss is multiplied by at first.")
      .at_least(detail::LossScaler::kLeastScale)
      .at_most(1e18);
  options.add("growth_factor", growth_factor, "How much the scale grows.").at_least(1);
  options.add("backoff_factor", backoff_factor, "What is left of it after an overflow.")
      .above(0)
      .below(1);
  options.add("growth_steps", growth_steps, "It grows after this many good steps in a row.")
      .at_least(1);
}

namespace detail {

LossScaler::LossScaler(const LossScalerOptions& options, c10::Device device)
    : options_(options),
      scale_(at::full({}, options.initial_scale, at::device(device).dtype(at::kDouble))),
      good_steps_(at::zeros({}, at::device(device).dtype(at::kLong))) {}

void LossScaler::update(const at::Tensor& loss, const at::Tensor& gradient_norm) {
  const at::Tensor overflowed = loss.isfinite() & ~gradient_norm.isfinite();
  const at::Tensor good_steps = (good_steps_ + 1) * (loss.isfinite() & gradient_norm.isfinite());
  const at::Tensor grows = good_steps >= options_.growth_steps;
  scale_ = at::where(overflowed, scale_ * options_.backoff_factor,
                     at::where(grows, scale_ * options_.growth_factor, scale_))
               .clamp(kLeastScale, kGreatestScale);
  good_steps_ = good_steps * ~grows;
}

nlohmann::json LossScaler::to_json() const {
  return {{"scale", scale_.item<double>()}, {"good_steps", good_steps_.item<std::int64_t>()}};
}

void LossScaler::load(const nlohmann::json& saved) {
  scale_.fill_(saved.at("scale").get<double>());
  good_steps_.fill_(saved.at("good_steps").get<std::int64_t>());
}

}  // namespace detail
}  // namespace tactus
