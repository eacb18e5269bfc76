#include "train/feed/batch_feed.h"

#include <format>
#include <utility>

#include "train/feed/indexed_source.h"
#include "train/setup/batching.h"
#include "train/step/device_batch.h"
#include "train/step/model_errors.h"

namespace tactus::detail {
namespace {

struct ShareTally {
  BatchTotals totals;
  /// The samples of the lower ranks.
  std::int64_t before_own = 0;
  bool has_any = false;
  bool completes_epoch = false;
};

ShareTally tally_shares(ProcessGroup& group, const SourcedBatch& own, bool is_given) {
  enum Field : std::uint8_t { Samples, Tokens, IsGiven, CompletesEpoch };
  const std::vector<std::vector<double>> shares = group.gather_numbers(
      {static_cast<double>(own.batch.samples()), static_cast<double>(own.batch.tokens()),
       is_given ? 1.0 : 0.0, own.completes_epoch ? 1.0 : 0.0});
  ShareTally tally;
  for (int rank = 0; rank < group.size(); ++rank) {
    const std::vector<double>& share = shares[rank];
    if (rank == group.rank()) tally.before_own = tally.totals.samples;
    tally.totals.samples += static_cast<std::int64_t>(share.at(Samples));
    tally.totals.tokens += static_cast<std::int64_t>(share.at(Tokens));
    tally.has_any |= share.at(IsGiven) != 0;
    tally.completes_epoch |= share.at(CompletesEpoch) != 0;
  }
  return tally;
}

}  // namespace

BatchFeed::BatchFeed(RunContext& run) : run_(run), source_(training_source(run.setup)) {}

std::optional<LoadedBatch> BatchFeed::next() {
  const StateData& data = run_.data;
  BatchRequest request{
      .shape = {run_.setup.train.batch_size},
      .key = RandomKey(run_.setup.run.seed)[kRequestStream][data.clock.now().batch],
      .rank = data.mesh.data->rank(),
      .processes = data.mesh.data->size()};
  shape_batch(run_.setup, data.clock.progress(), request.shape);
  // Only a user's source is a component, whose name goes with its errors and its stop.
  if (!run_.setup.batch_source) {
    Control control(run_.data);
    return draw(request, run_.state, control);
  }
  const std::string occasion = std::format("batch {}", data.clock.now().batch + 1);
  std::optional<LoadedBatch> loaded;
  std::optional<std::string> abandoned_for;
  run_.engine.call_with_control(*source_, occasion, [&](const State& state, Control& control) {
    try {
      loaded = draw(request, state, control);
    } catch (const BatchAbandoned& error) {
      abandoned_for = error.what();
    }
  });
  if (abandoned_for) throw BatchAbandoned(std::format("{}: {}", occasion, *abandoned_for));
  return loaded;
}

std::optional<LoadedBatch> BatchFeed::draw(const BatchRequest& request, const State& state,
                                           Control& control) {
  std::optional<SourcedBatch> given = source_->next(request, state, control);
  const bool is_given = given.has_value();
  SourcedBatch share = std::move(given).value_or(SourcedBatch());
  if (share.totals) {
    return LoadedBatch{std::move(share.batch), share.totals->samples, share.totals->tokens,
                       share.completes_epoch};
  }

  check_share(share, request.shape);
  const ShareTally all = tally_shares(*run_.data.mesh.data, share, is_given);
  if (!all.has_any) {
    if (state.timestamp().batch == 0) throw InputError("it ended before its first batch");
    control.request_stop("the batch source has ended");
    return {};
  }
  // Either would keep the clock from ever reaching the run's end.
  if (all.totals.samples == 0) throw Error("it gave no samples; to end, return std::nullopt");
  if (all.totals.tokens == 0 && state.progress().max_duration.unit() == TimeUnit::Token) {
    throw InputError("max_duration is in tokens, but it gave a batch that has none");
  }
  if (share.batch.samples() > 0) prepare_share(share.batch, all.before_own, request.shape);
  return LoadedBatch{std::move(share.batch), share.counted_samples.value_or(all.totals.samples),
                     all.totals.tokens, all.completes_epoch};
}

void BatchFeed::check_share(const SourcedBatch& share, const BatchShape& shape) const {
  if (share.completes_epoch && !run_.data.clock.progress().has_epochs) {
    throw Error("it completed an epoch, and has no batches_per_epoch()");
  }
  check_layout(share.batch, "source");
  if (!shape.max_length) return;
  const std::vector<std::int64_t>& offsets = share.batch.offsets;
  for (std::size_t i = 1; i < offsets.size(); ++i) {
    const std::int64_t length = offsets[i] - offsets[i - 1];
    if (length <= *shape.max_length) continue;
    throw Error(std::format("it gave a sample of {} tokens, and the request's max_length is {}",
                            length, *shape.max_length));
  }
}

void BatchFeed::prepare_share(Batch& share, std::int64_t first, const BatchShape& shape) const {
  const StateData& data = run_.data;
  if (share.keys.empty()) {
    const RandomKey samples = RandomKey(run_.setup.run.seed)[kSourcedSampleStream];
    const std::int64_t begin = data.clock.now().sample + first;
    const std::int64_t end = begin + share.samples();
    for (std::int64_t sample = begin; sample < end; ++sample) share.keys.push_back(samples[sample]);
  }
  if (shape.mask_probability) share.mask_probability = shape.mask_probability;
  prepare_batch(*data.model, share, nullptr);
  pin(share, data.device);
}

}  // namespace tactus::detail
