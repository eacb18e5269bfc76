#include "train/memory/largest_microbatch.h"

#include <algorithm>
#include <span>
#include <utility>

#include "train/feed/indexed_source.h"
#include "train/step/model_errors.h"

namespace tactus::detail {
namespace {

std::int64_t tokens_among(std::span<const std::int64_t> indices, const Dataset& data,
                          const BatchShape& shape) {
  std::int64_t tokens = 0;
  for (const std::int64_t index : indices) {
    tokens += std::min(data.tokens_in(index), shape.max_length.value_or(INT64_MAX));
  }
  return tokens;
}

}  // namespace

LargestMicrobatch::LargestMicrobatch(const TrainerSetup& setup, std::optional<double> batches)
    : setup_(setup), batches_(batches) {}

const LargestMicrobatch::Answer& LargestMicrobatch::find(const Question& question) {
  const std::tuple key(question.processes, question.samples.value_or(0),
                       question.max_length.value_or(0));
  if (answers_.contains(key)) return answers_.at(key);
  const DatasetSource* const source = dataset_source_of(setup_);
  Answer answer = source != nullptr ? made_by(*source, question) : search(question);
  prepare_batch(*setup_.model, answer.batch, setup_.train_data.get());
  return answers_[key] = std::move(answer);
}

LargestMicrobatch::Answer LargestMicrobatch::made_by(const DatasetSource& source,
                                                     const Question& question) const {
  const Batch whole = source.largest_batch_of(search({.max_length = question.max_length}).batch);
  const std::int64_t share = ((whole.samples() - 1) / question.processes) + 1;
  const std::int64_t samples = std::min(share, question.samples.value_or(share));
  return {whole.slice(0, samples), samples < share};
}

LargestMicrobatch::Answer LargestMicrobatch::search(const Question& question) const {
  constexpr std::int64_t kMostLengths = 100'000;
  Sampler sampler = IndexedSource(setup_).sampler(0, question.processes);
  const BatchShape shape{.size = setup_.train.batch_size, .max_length = question.max_length};
  Answer answer;
  BatchPlan largest{.shape = shape};
  DataPosition position;
  for (std::int64_t batch = 0, seen = 0;
       seen < kMostLengths && (batch == 0 || static_cast<double>(batch) < batches_.value_or(1e9));
       ++batch) {
    const BatchPlan plan = sampler.plan(position, shape);
    for (sampler.rank = 0; sampler.rank < question.processes; ++sampler.rank) {
      const std::span<const std::int64_t> share = sampler.share_of(plan);
      const std::size_t each = question.samples.value_or(std::ssize(share));
      answer.is_split |= share.size() > each;
      for (std::size_t first = 0; first < share.size(); first += each) {
        const auto part = share.subspan(first, std::min(each, share.size() - first));
        const std::int64_t tokens = tokens_among(part, *sampler.data, shape);
        if (std::pair(tokens, part.size()) <= std::pair(largest.tokens, largest.indices.size())) {
          continue;
        }
        largest.indices.assign(part.begin(), part.end());
        largest.tokens = tokens;
        largest.start = plan.start;
      }
      seen += std::ssize(plan.indices);
    }
    position = plan.next;
  }
  answer.batch = IndexedSource(setup_).sampler(0, 1).load(largest);
  return answer;
}

}  // namespace tactus::detail
