#include "train/step/tally.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <span>

#include "ops/gpu.h"

namespace tactus::detail {
namespace {

// 0 in all but rank 0, so that it survives a sum.
double time_of_first(const RunContext& run) {
  return run.data.group->is_first() ? static_cast<double>(run.stopwatch.read().count()) : 0;
}

void agree_on_time(RunContext& run, double nanoseconds) {
  run.stopwatch.agree(Stopwatch::Duration(static_cast<std::int64_t>(nanoseconds)));
}

}  // namespace

BatchTally tally_batch(RunContext& run, BatchTally own, LossTotal& loss) {
  const Mesh& mesh = run.data.mesh;
  if (mesh.world->size() == 1) return own;
  enum Field : std::uint8_t { Time, Tokens, Passes, Weights };
  std::vector<double> message = {time_of_first(run), static_cast<double>(own.tokens),
                                 static_cast<double>(own.passes)};
  const std::vector<double> weights = loss.take_weights();
  message.insert(message.end(), weights.begin(), weights.end());

  const std::vector<std::vector<double>> messages = mesh.world->gather_numbers(message);
  agree_on_time(run, messages[0].at(Time));
  BatchTally all;
  // One for each tensor group, whose processes have the same samples.
  for (std::size_t rank = 0; rank < messages.size(); rank += mesh.tensor->size()) {
    const std::vector<double>& each = messages[rank];
    all.tokens += static_cast<std::int64_t>(each.at(Tokens));
    all.is_uneven |= each.at(Passes) != messages[0].at(Passes);
    all.passes = std::max(all.passes, static_cast<std::int64_t>(each.at(Passes)));
    if (each.size() > Weights) loss.add_weights({each.begin() + Weights, each.end()});
  }
  return all;
}

std::int64_t tally_passes(RunContext& run, const PassReport& own, LossTotal& loss) {
  const StateData& data = run.data;
  ProcessGroup& world = *data.group;
  if (world.size() == 1) return own.too_many;
  // Rank 0's time, each process's `too_many`, and who had each gradient.
  std::vector<double> numbers(1 + world.size());
  numbers[0] = time_of_first(run);
  numbers[1 + world.rank()] = static_cast<double>(own.too_many);
  numbers.insert(numbers.end(), own.had_gradients.begin(), own.had_gradients.end());

  const at::Tensor sums = data.mesh.tensor->is_first() ? loss.sums() : at::zeros_like(loss.sums());
  const at::Tensor all =
      at::cat({sums, ops::upload(at::tensor(numbers, at::kDouble), data.device)});
  world.sum(all, ProcessGroup::kEveryone)();
  loss.set_sums(all.narrow(0, 0, sums.numel()));

  const bool everyone_reads = own.may_retry || !ops::is_gpu(data.device);
  if (!everyone_reads && data.parallelism().has_every_gradient(own.had_gradients)) {
    return own.too_many;
  }
  const at::Tensor on_host = all.slice(0, sums.numel()).cpu();
  const std::span totals(on_host.const_data_ptr<double>(), numbers.size());
  if (everyone_reads) agree_on_time(run, totals[0]);
  data.parallelism().drop_unused_gradients({totals.begin() + 1 + world.size(), totals.end()});
  return static_cast<std::int64_t>(std::ranges::max(totals.subspan(1, world.size())));
}

at::Tensor gather_through(c10::Device device, ProcessGroup& group,
                          const std::vector<std::int64_t>& numbers) {
  // Alone, the way there and back would only make the host wait.
  if (group.size() == 1) return at::tensor(numbers).unsqueeze(0);
  const at::Tensor all = at::tensor(numbers).repeat({group.size(), 1}).to(device);
  group.all_gather(all)();
  return all.cpu();
}

}  // namespace tactus::detail
