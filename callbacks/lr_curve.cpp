#include "lr_curve.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <vector>

namespace tactus::detail {
namespace {

// The steps to each side that a smoothed loss is the mean of.
std::ptrdiff_t reach_of(LrCurve curve) {
  return std::max<std::ptrdiff_t>(std::ssize(curve) / 20, 1);
}

// Centred, since a running mean lags and so makes too high a rate look good.
std::vector<double> smoothed_losses(LrCurve curve) {
  std::vector<double> means;
  for (std::ptrdiff_t i = 0; i < std::ssize(curve); ++i) {
    const std::ptrdiff_t first = std::max<std::ptrdiff_t>(i - reach_of(curve), 0);
    const std::ptrdiff_t end = std::min(i + reach_of(curve) + 1, std::ssize(curve));
    double sum = 0;
    for (const auto& [rate, loss] : curve.subspan(first, end - first)) sum += loss;
    means.push_back(sum / static_cast<double>(end - first));
  }
  return means;
}

// The median change from one batch to the next, which is near the deviation of normal noise.
double batch_noise(LrCurve curve) {
  std::vector<double> changes;
  for (std::size_t i = 1; i < curve.size(); ++i) {
    changes.push_back(std::abs(curve[i].loss - curve[i - 1].loss));
  }
  const auto middle = changes.begin() + (std::ssize(changes) / 2);
  std::ranges::nth_element(changes, middle);
  return *middle;
}

// Where rates and losses lie in the image.
class PlotFrame {
 public:
  static constexpr double kLeft = 70, kRight = 620, kTop = 36, kBottom = 350;

  // A diverged loss would flatten the rest, so it leaves the frame.
  PlotFrame(LrCurve curve, const std::vector<double>& smoothed)
      : first_decade_(std::log10(curve.front().rate)),
        last_decade_(std::log10(curve.back().rate)),
        least_(std::ranges::min(curve, {}, &LrFinder::Point::loss).loss),
        greatest_(smoothed.front() +
                  std::max({(smoothed.front() - least_) / 2, 3 * batch_noise(curve),
                            1e-6 * std::abs(least_), 1e-30})) {}

  double x(double rate) const {
    return std::lerp(kLeft, kRight,
                     (std::log10(rate) - first_decade_) / (last_decade_ - first_decade_));
  }
  double y(double loss) const {
    return std::lerp(kBottom, kTop, std::min((loss - least_) / (greatest_ - least_), 10.0));
  }

  std::string grid() const {
    std::string svg;
    for (auto decade = static_cast<int>(std::ceil(first_decade_ - 1e-9));
         decade <= last_decade_ + 1e-9; ++decade) {
      svg += std::format(
          R"(<path d="M{0:.1f} {1}V{2}" stroke="#e3e6ec"/><text x="{0:.1f}" y="{3}">1e{4}</text>)",
          x(std::pow(10, decade)), kTop, kBottom, kBottom + 18, decade);
    }
    for (const double share : {0.0, 0.25, 0.5, 0.75, 1.0}) {
      const double loss = std::lerp(least_, greatest_, share);
      svg += std::format(R"(<path d="M{1} {0:.1f}H{2}" stroke="#e3e6ec"/>)"
                         R"(<text x="{3}" y="{0:.1f}" dy="4" text-anchor="end">{4:.3g}</text>)",
                         y(loss), kLeft, kRight, kLeft - 6, loss);
    }
    return svg;
  }

 private:
  double first_decade_;
  double last_decade_;
  double least_;
  double greatest_;
};

constexpr std::string_view kLrPlot =
    R"svg(<svg xmlns="http://www.w3.org/2000/svg" width="640" height="400" fill="#1d2433"
     font-family="sans-serif" font-size="12" text-anchor="middle">
<rect width="640" height="400" fill="white"/>
<clipPath id="frame"><rect y="36" width="640" height="316"/></clipPath>
{}
<g fill="none" stroke="#2f6fde" clip-path="url(#frame)">
<polyline opacity="0.3" points="{}"/>
<polyline stroke-width="2" points="{}"/>
</g>
{}
<text x="345" y="390">learning rate</text>
<text transform="translate(14 193) rotate(-90)">loss</text>
</svg>
)svg";

}  // namespace

bool is_wild_loss(LrCurve curve, double loss) {
  constexpr std::size_t kCalmSteps = 5;
  constexpr double kWildFactor = 4;
  if (!std::isfinite(loss)) return true;
  if (curve.size() < kCalmSteps) return false;
  return std::ranges::all_of(curve.first(kCalmSteps), [&](const LrFinder::Point& early) {
    return loss > kWildFactor * std::abs(early.loss);
  });
}

std::optional<double> steepest_rate(LrCurve curve) {
  if (curve.size() < 3) return {};
  const std::vector<double> losses = smoothed_losses(curve);
  const std::ptrdiff_t reach = reach_of(curve);
  const std::ptrdiff_t lowest = std::ranges::min_element(losses) - losses.begin();
  // Five deviations of one smoothed loss, which noise alone seldom falls by.
  const double least_fall =
      5 * batch_noise(curve) / std::sqrt(static_cast<double>((2 * reach) + 1));
  if (losses[reach] - losses[lowest] <= least_fall) return {};

  std::optional<double> rate;
  double fastest_fall = 0;
  for (std::ptrdiff_t i = reach; i + reach <= lowest; ++i) {
    const double fall = losses[i - reach] - losses[i + reach];
    if (fall <= fastest_fall) continue;
    fastest_fall = fall;
    rate = curve[i].rate;
  }
  return rate;
}

std::string plot_of(LrCurve curve, std::optional<double> suggestion) {
  const std::vector<double> losses = smoothed_losses(curve);
  const PlotFrame frame(curve, losses);
  std::string raw;
  std::string smoothed;
  for (std::size_t i = 0; i < curve.size(); ++i) {
    raw += std::format("{:.1f},{:.1f} ", frame.x(curve[i].rate), frame.y(curve[i].loss));
    smoothed += std::format("{:.1f},{:.1f} ", frame.x(curve[i].rate), frame.y(losses[i]));
  }
  std::string mark;
  if (suggestion) {
    mark = std::format(R"(<path d="M{0:.1f} {1}V{2}" stroke="#e0701a" stroke-dasharray="4"/>)"
                       R"(<text x="{0:.1f}" y="{1}" dy="-8">suggested: {3:.2g}</text>)",
                       frame.x(*suggestion), PlotFrame::kTop, PlotFrame::kBottom, *suggestion);
  }
  return std::format(kLrPlot, frame.grid(), raw, smoothed, mark);
}

}  // namespace tactus::detail
