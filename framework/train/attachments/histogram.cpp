#include "train/attachments/histogram.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>
#include <format>
#include <limits>
#include <span>

#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

constexpr std::int64_t kMostBins = 1024;

// A piece at a time, so that a large tensor is never held as doubles.
template <class Visitor>
void for_each_finite(const at::Tensor& flat, const Visitor& visit) {
  constexpr std::int64_t kPieceSize = 1 << 20;
  for (const at::Tensor& piece : flat.split(kPieceSize)) {
    const at::Tensor values = piece.cpu().to(at::kDouble).contiguous();
    for (const double value : std::span(values.const_data_ptr<double>(), values.numel())) {
      if (std::isfinite(value)) visit(value);
    }
  }
}

}  // namespace

LoggedHistogram logged_histogram(const std::string& key, const at::Tensor& tensor,
                                 std::int64_t bins) {
  if (bins < 1 || bins > kMostBins) {
    throw Error(std::format("the histogram \"{}\" can have from 1 to {} bins, not {}", key,
                            kMostBins, bins));
  }
  // Such as the gradient of a frozen weight.
  if (!tensor.defined()) return {};
  if (tensor.is_complex()) {
    throw Error(std::format("the histogram \"{}\" needs real numbers, not complex ones", key));
  }
  const at::Tensor flat = tensor.detach().to_dense().reshape(-1);

  LoggedHistogram histogram{.not_finite = flat.numel()};
  double least = std::numeric_limits<double>::infinity();
  double greatest = -least;
  for_each_finite(flat, [&](double value) {
    least = std::min(least, value);
    greatest = std::max(greatest, value);
    histogram.sum += value;
    histogram.sum_of_squares += value * value;
    --histogram.not_finite;
  });
  if (least > greatest) return histogram;

  if (least == greatest) bins = 1;
  for (std::int64_t i = 0; i <= bins; ++i) {
    const double share = static_cast<double>(i) / static_cast<double>(bins);
    histogram.edges.push_back(std::lerp(least, greatest, share));
  }
  histogram.counts.resize(bins);
  const std::span inner_edges = std::span(histogram.edges).subspan(1, bins - 1);
  for_each_finite(flat, [&](double value) {
    ++histogram.counts[std::ranges::upper_bound(inner_edges, value) - inner_edges.begin()];
  });
  return histogram;
}

}  // namespace tactus::detail
