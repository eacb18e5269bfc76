#include <ATen/ATen.h>

#include "tasks/bundled.h"
#include "tasks/common/collation.h"
#include "text/labels/label_sets.h"
#include "text/samples/row_writer.h"

namespace tactus::detail {
namespace {

class ClassSamples final : public SampleBuilder {
 public:
  ClassSamples() : SampleBuilder({.labels = LabelKind::Class}) {}

  std::string cache_key(const TextDatasetOptions& /*data*/) const override { return "class"; }
  void write(const SampleJob& job) const override { Writer(job).write(); }
  void collate(const Collation& from, Batch& batch) const override {
    from.renumber(batch.per_sample["labels"] = from.labels(at::kLong));
  }

 private:
  struct Writer final : RowWriter {
    using RowWriter::RowWriter;

    void add(const Row& row, const RowTokens& tokens) override {
      add_framed(row, tokens, {.label = static_cast<double>(job.tally.labels.class_of(row))});
    }
  };
};

class MultiLabelSamples final : public SampleBuilder {
 public:
  MultiLabelSamples() : SampleBuilder({.labels = LabelKind::Classes}) {}

  std::string cache_key(const TextDatasetOptions& /*data*/) const override { return "classes"; }
  void write(const SampleJob& job) const override { Writer(job).write(); }
  void collate(const Collation& from, Batch& batch) const override {
    // Samples in memory have no classes to number.
    if (from.class_count == 0) return;
    const at::Tensor labels = batch.per_sample["labels"] =
        at::zeros({std::ssize(from.samples), from.class_count});
    auto rows = labels.accessor<float, 2>();
    for (std::int64_t row = 0; row < labels.size(0); ++row) {
      for (const std::int64_t label : from.details(row, nlohmann::json::value_t::array)) {
        rows[row][from.class_for(label)] = 1;
      }
    }
  }

 private:
  struct Writer final : RowWriter {
    using RowWriter::RowWriter;

    void add(const Row& row, const RowTokens& tokens) override {
      add_framed(row, tokens, {.details = nlohmann::json(sets.classes_of(row)).dump()});
    }
    void finish() override { sets.finish(); }

    LabelSets sets{job.options, job.tally.labels};
  };
};

}  // namespace
}  // namespace tactus::detail

tactus::tasks::Samples tactus::tasks::class_samples() {
  return std::make_shared<detail::ClassSamples>();
}

tactus::tasks::Samples tactus::tasks::multi_label_samples() {
  return std::make_shared<detail::MultiLabelSamples>();
}
