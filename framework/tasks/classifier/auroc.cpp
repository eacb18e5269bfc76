#include "tasks/classifier/auroc.h"

#include <ATen/ATen.h>

#include <cmath>

namespace tactus::tasks {
namespace {

// The chance that a positive row outranks a negative one, where a tie counts as half.
double area_under_curve(const at::Tensor& scores, const at::Tensor& is_positive) {
  const at::Tensor positives = scores.masked_select(is_positive);
  const at::Tensor negatives = std::get<0>(scores.masked_select(~is_positive).sort());
  if (positives.numel() == 0 || negatives.numel() == 0 || scores.isnan().any().item<bool>()) {
    return NAN;
  }
  const at::Tensor twice_below =
      at::searchsorted(negatives, positives) +
      at::searchsorted(negatives, positives, /*out_int32=*/false, /*right=*/true);
  return twice_below.sum().item<double>() /
         static_cast<double>(2 * positives.numel() * negatives.numel());
}

}  // namespace

// A row is a score for each curve, and then whether it has each curve's class.
void Auroc::update(const Batch& /*batch*/, const TensorMap& outputs) {
  const at::Tensor logits = outputs.at("logits").to(at::kCPU, at::kDouble);
  const at::Tensor targets = outputs.at("targets").cpu();
  if (has_one_curve()) {
    keep(at::cat({logits.size(1) == 1 ? logits : logits.diff(), targets.unsqueeze(1)}, 1));
  } else if (is_multi_label_) {
    keep(at::cat({logits, targets}, 1));
  } else {
    keep(at::cat({logits.log_softmax(1), at::one_hot(targets, logits.size(1))}, 1));
  }
}

std::vector<std::string> Auroc::names() const {
  std::vector<std::string> all = {"auroc"};
  if (has_one_curve()) return all;
  for (const std::string& name : classes_) all.push_back("auroc/" + name);
  return all;
}

MetricReport Auroc::report() const {
  const std::int64_t curves = has_one_curve() ? 1 : std::ssize(classes_);
  const at::Tensor columns = rows_of(2 * curves).t();
  MetricReport report;
  std::vector<double> areas;
  for (std::int64_t id = 0; id < curves; ++id) {
    areas.push_back(area_under_curve(columns[id], columns[curves + id].eq(1)));
    if (!has_one_curve()) report.values["auroc/" + classes_[id]] = areas.back();
  }
  report.values["auroc"] = at::tensor(areas).nanmean().item<double>();
  return report;
}

}  // namespace tactus::tasks
