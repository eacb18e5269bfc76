#include "tasks/tagger/entity_report.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "tactus/data/batch.h"
#include "tasks/tagger/entities.h"

namespace tactus::tasks {
namespace {

struct TaggedWords {
  std::vector<std::string> actual, predicted;
};

struct EntityCounts {
  double actual = 0;
  double predicted = 0;
  double hits = 0;

  void report(const std::string& suffix, MetricReport& to) const {
    to.values["entity_precision" + suffix] = ratio_or_zero(hits, predicted);
    to.values["entity_recall" + suffix] = ratio_or_zero(hits, actual);
    to.values["entity_f1" + suffix] = ratio_or_zero(2 * hits, actual + predicted);
  }
};

void count_entities(const TaggedWords& sentence, std::map<std::string, EntityCounts>& by_type) {
  const std::vector<Entity> actual = entities_in(sentence.actual);
  for (const Entity& entity : actual) ++by_type[entity.type].actual;
  for (const Entity& entity : entities_in(sentence.predicted)) {
    ++by_type[entity.type].predicted;
    const auto same = std::ranges::lower_bound(actual, entity.begin, {}, &Entity::begin);
    if (same != actual.end() && *same == entity) ++by_type[entity.type].hits;
  }
}

}  // namespace

EntityReport::EntityReport(std::vector<std::string> classes)
    : classes_(std::move(classes)), types_(entity_types(classes_)) {}

// For each sample: its row, its piece, its number of words, and each word's target and prediction.
void EntityReport::update(const Batch& batch, const TensorMap& outputs) {
  const at::Tensor pairs =
      at::stack({outputs.at("targets"), outputs.at("logits").argmax(1)}, 1).cpu();
  const at::Tensor starts =
      at::searchsorted(outputs.at("positions").cpu(), at::tensor(batch.offsets));
  const std::vector<at::Tensor> by_sample = pairs.tensor_split(starts.slice(0, 1, -1));
  for (std::int64_t sample = 0; sample < batch.samples(); ++sample) {
    const std::int64_t piece = batch.origins.empty() ? 0 : batch.origins[sample].piece;
    merge({row_identity(batch, sample), static_cast<double>(piece),
           static_cast<double>(by_sample[sample].size(0))});
    keep(by_sample[sample]);
  }
}

std::vector<std::string> EntityReport::names() const {
  std::vector<std::string> all;
  for (const auto& [name, value] : EntityReport(classes_).report().values) all.push_back(name);
  return all;
}

MetricReport EntityReport::report() const {
  std::map<double, std::map<double, std::span<const double>>> pieces_by_row;
  for (std::span<const double> rest = numbers(); !rest.empty();) {
    const auto size = static_cast<std::size_t>(2 * rest[2]);
    pieces_by_row[rest[0]][rest[1]] = rest.subspan(3, size);
    rest = rest.subspan(3 + size);
  }
  std::map<std::string, EntityCounts> by_type;
  for (const auto& [row, pieces] : pieces_by_row) {
    TaggedWords sentence;
    for (const auto& [piece, pairs] : pieces) {
      for (std::size_t i = 0; i < pairs.size(); ++i) {
        (i % 2 == 0 ? sentence.actual : sentence.predicted)
            .push_back(classes_.at(static_cast<std::size_t>(pairs[i])));
      }
    }
    count_entities(sentence, by_type);
  }

  MetricReport report;
  EntityCounts total;
  for (const std::string& type : types_) {
    const EntityCounts& own = by_type[type];
    if (types_.size() <= kMostReportedClasses) own.report("/" + type, report);
    total = {total.actual + own.actual, total.predicted + own.predicted, total.hits + own.hits};
  }
  total.report("", report);
  return report;
}

}  // namespace tactus::tasks
