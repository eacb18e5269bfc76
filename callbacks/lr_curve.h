#pragma once

#include <optional>
#include <span>
#include <string>

#include "tactus/callbacks/lr_finder.h"

// The loss against the rate in a range test.
namespace tactus::detail {

using LrCurve = std::span<const LrFinder::Point>;

/// Whether a loss is far above those at the start, when the rate was too low to matter.
bool is_wild_loss(LrCurve curve, double loss);
/// The rate at which the smoothed loss falls fastest on the way to its least.
std::optional<double> steepest_rate(LrCurve curve);
/// An SVG image. The curve must have two points or more.
std::string plot_of(LrCurve curve, std::optional<double> suggestion);

}  // namespace tactus::detail
