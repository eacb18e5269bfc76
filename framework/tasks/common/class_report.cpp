#include "tasks/common/class_report.h"

#include <ATen/ATen.h>

#include <format>

#include "core/strings.h"
#include "tactus/train/task_metrics.h"
#include "tasks/common/kept_numbers.h"

namespace tactus::tasks {

ClassReport::ClassReport(std::vector<std::string> classes, bool is_multi_label)
    : classes_(std::move(classes)), is_multi_label_(is_multi_label) {
  const std::int64_t count = std::ssize(classes_);
  const bool has_matrix = !is_multi_label && classes_.size() <= kMostReportedClasses;
  const std::int64_t cells = has_matrix ? count * count : 0;
  counts_ = at::zeros({(3 * count) + 2 + cells}, at::kDouble);
  const auto parts = counts_.split_with_sizes({count, count, count, 1, 1, cells});
  std::tie(actual_, predicted_, hits_, rows_, right_rows_, confusion_) =
      std::tie(parts[0], parts[1], parts[2], parts[3], parts[4], parts[5]);
}

void ClassReport::update(const Batch& /*batch*/, const TensorMap& outputs) {
  const at::Tensor targets = outputs.at("targets").cpu();
  rows_ += targets.size(0);
  if (is_multi_label_) {
    const at::Tensor guesses = outputs.at("logits").gt(0).cpu();
    actual_ += targets.sum(0);
    predicted_ += guesses.sum(0);
    hits_ += (targets * guesses).sum(0);
    right_rows_ += targets.eq(guesses).all(1).sum();
    return;
  }
  const at::Tensor guesses = detail::predicted_classes(outputs.at("logits")).cpu();
  const std::int64_t count = std::ssize(classes_);
  actual_ += targets.bincount({}, count);
  predicted_ += guesses.bincount({}, count);
  hits_ += targets.masked_select(targets.eq(guesses)).bincount({}, count);
  if (confusion_.numel() > 0) {
    confusion_ += ((targets * count) + guesses).bincount({}, count * count);
  }
}

std::optional<std::vector<double>> ClassReport::partial() const {
  const auto* const first = counts_.const_data_ptr<double>();
  return std::vector(first, first + counts_.numel());
}

void ClassReport::merge(const std::vector<double>& partial) { counts_ += at::tensor(partial); }

std::vector<std::string> ClassReport::names() const {
  MetricReport any;
  add_figures(any);
  std::vector<std::string> all;
  all.reserve(any.values.size());
  for (const auto& [name, value] : any.values) all.push_back(name);
  return all;
}

void ClassReport::add_figures(MetricReport& report) const {
  const std::map<std::string, at::Tensor> by_class = {
      {"precision", hits_ / predicted_.clamp_min(1)},
      {"recall", hits_ / actual_.clamp_min(1)},
      {"f1", 2 * hits_ / (predicted_ + actual_).clamp_min(1)}};
  const at::Tensor counted = (predicted_ + actual_).ge(is_multi_label_ ? 0 : 1);
  for (const auto& [figure, values] : by_class) {
    const double macro = report.values["macro_" + figure] =
        values.masked_select(counted).mean().item<double>();
    report.values[figure] =
        classes_.size() == 2 && !is_multi_label_ ? values[1].item<double>() : macro;
    if (classes_.size() > kMostReportedClasses) continue;
    for (std::int64_t id = 0; id < std::ssize(classes_); ++id) {
      report.values[figure + "/" + classes_[id]] = values[id].item<double>();
    }
  }
  if (!is_multi_label_) return;
  report.values["accuracy"] = (right_rows_ / rows_).item<double>();
  report.values["micro_f1"] =
      ratio_or_zero(2 * hits_.sum().item<double>(), (predicted_ + actual_).sum().item<double>());
}

LoggedTable ClassReport::confusion_matrix() const {
  LoggedTable table{{"true \\ predicted"}};
  table.columns.insert(table.columns.end(), classes_.begin(), classes_.end());
  const auto* cell = confusion_.const_data_ptr<double>();
  for (const std::string& name : classes_) {
    std::vector<std::string>& row = table.rows.emplace_back(1, name);
    while (row.size() < table.columns.size()) row.push_back(std::format("{:.0f}", *cell++));
  }
  return table;
}

std::optional<std::string> ClassReport::constant_prediction() const {
  const auto is_constant = [&](const at::Tensor& counts) {
    return (counts.eq(0) | counts.eq(rows_)).all().item<bool>();
  };
  if (!is_constant(predicted_) || (is_constant(actual_) && actual_.equal(predicted_))) return {};
  std::vector<std::string> always;
  for (const at::Tensor& id : predicted_.nonzero().unbind()) {
    always.push_back(detail::excerpt(classes_[id.item<std::int64_t>()]));
  }
  return always.empty() ? "no class" : detail::brief_list(always);
}

MetricReport ClassReport::report() const {
  MetricReport report;
  add_figures(report);
  if (confusion_.numel() > 0) report.tables["confusion_matrix"] = confusion_matrix();
  if (const std::optional<std::string> always = constant_prediction()) {
    report.warnings.push_back(std::format(
        "every prediction is {}, so accuracy and f1 show only how common the classes are; go by "
        "macro_f1, or try model.class_weights = \"balanced\"",
        *always));
  }
  return report;
}

}  // namespace tactus::tasks
