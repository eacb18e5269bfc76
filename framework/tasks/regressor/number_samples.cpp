#include <ATen/ATen.h>

#include "tasks/bundled.h"
#include "tasks/common/collation.h"
#include "text/labels/label_sets.h"
#include "text/samples/row_writer.h"

namespace tactus::detail {
namespace {

/// One number is a sample's label, and several are its details.
class NumberSamples final : public SampleBuilder {
 public:
  NumberSamples() : SampleBuilder({.labels = LabelKind::Numbers}) {}

  std::string cache_key(const TextDatasetOptions& /*data*/) const override { return "numbers"; }
  void write(const SampleJob& job) const override { Writer(job).write(); }
  void collate(const Collation& from, Batch& batch) const override {
    if (from.classes.empty()) {
      batch.per_sample["labels"] = from.labels(at::kFloat);
      return;
    }
    const at::Tensor labels = batch.per_sample["labels"] =
        at::zeros({std::ssize(from.samples), from.class_count});
    auto rows = labels.accessor<float, 2>();
    for (std::int64_t row = 0; row < labels.size(0); ++row) {
      const nlohmann::json numbers = from.details(row, nlohmann::json::value_t::array);
      for (std::int64_t i = 0; i < std::ssize(numbers); ++i) {
        rows[row][from.class_for(i)] = numbers[i];
      }
    }
  }

 private:
  struct Writer final : RowWriter {
    using RowWriter::RowWriter;

    void add(const Row& row, const RowTokens& tokens) override {
      const std::vector<double> numbers = sets.numbers_of(row);
      add_framed(row, tokens,
                 numbers.size() == 1 ? Labels{.label = numbers[0]}
                                     : Labels{.details = nlohmann::json(numbers).dump()});
    }

    LabelSets sets{job.options, job.tally.labels};
  };
};

}  // namespace
}  // namespace tactus::detail

tactus::tasks::Samples tactus::tasks::number_samples() {
  return std::make_shared<detail::NumberSamples>();
}
