#include "tasks/dpo/reference_pass.h"

#include <ATen/ATen.h>

#include <chrono>
#include <cstring>
#include <set>

#include "core/counted.h"
#include "core/progress_bar.h"
#include "core/strings.h"
#include "distributed/mesh.h"
#include "tactus/core/errors.h"
#include "tactus/core/log.h"
#include "train/saving/signals.h"
#include "train/step/device_batch.h"

namespace tactus::tasks {
namespace {

// Where each batch begins among the indices, and then their number.
std::vector<std::size_t> reference_batches(const Dataset& data,
                                           const std::vector<std::int64_t>& indices,
                                           std::int64_t most_tokens) {
  std::vector<std::size_t> starts;
  std::int64_t tokens = 0;
  for (std::size_t i = 0; i < indices.size(); ++i) {
    const std::int64_t more = data.tokens_in(indices[i]);
    if (starts.empty() || tokens + more > most_tokens) {
      starts.push_back(i);
      tokens = 0;
    }
    tokens += more;
  }
  starts.push_back(indices.size());
  return starts;
}

// Their log-probabilities, as bytes.
std::string score_in_reference(Dpo& model, Batch pairs, const State& state, Control& control) {
  at::Tensor scores;
  control.infer(
      [&](Model& /*model*/) {
        detail::move_to_device(pairs, state.device());
        scores = model.score_as_reference(pairs).cpu().contiguous();
      },
      UsedWeights::Trained);
  return {static_cast<const char*>(scores.const_data_ptr()), scores.nbytes()};
}

// Nothing is lost but this pass, which the next start repeats with the same weights.
void end_if_signalled(detail::ProcessGroup& world) {
  for (const auto& signal : world.gather_numbers({static_cast<double>(detail::ending_signal())})) {
    if (signal.at(0) != 0) throw Interrupted(static_cast<int>(signal[0]));
  }
}

}  // namespace

UnknownPairs::UnknownPairs(const Dataset& data, const Reference& reference) {
  std::set<Reference::Key> seen;
  for (std::int64_t index = 0; index < data.size(); ++index) {
    const Reference::Key key = Reference::key_of(data.load({&index, 1}), 0);
    if (reference.known.contains(key) || !seen.insert(key).second) continue;
    indices.push_back(index);
    keys.push_back(key);
  }
}

void score_pairs(Dpo& model, const Dataset& data, const UnknownPairs& pairs, const State& state,
                 Control& control) {
  const std::vector<std::size_t> starts =
      reference_batches(data, pairs.indices, state.device().is_cpu() ? 2048 : 8192);
  const std::size_t batches = starts.size() - 1;
  detail::ProcessGroup& group = *control.mesh().data;
  const auto processes = static_cast<std::size_t>(group.size());

  log::info("The reference scores {}", detail::counted(std::ssize(pairs.indices), "pair"));
  const auto start = std::chrono::steady_clock::now();
  detail::ProgressBar bar("scoring with the reference", std::ssize(pairs.indices), "pairs");
  for (std::size_t first = 0; first < batches; first += processes) {
    // A process that has no batch left repeats one, since the others may need its weights.
    const std::size_t own = std::min(first + group.rank(), batches - 1);
    const auto indices =
        std::span(pairs.indices).subspan(starts[own], starts[own + 1] - starts[own]);
    const std::vector<std::string> scores =
        group.gather(score_in_reference(model, data.load(indices), state, control));
    const std::size_t end = std::min(first + processes, batches);
    for (std::size_t batch = first; batch < end; ++batch) {
      for (std::size_t i = starts[batch]; i < starts[batch + 1]; ++i) {
        Reference::LogProbs& known = model.reference().known[pairs.keys[i]];
        std::memcpy(&known, &scores[batch - first].at((i - starts[batch]) * sizeof(known)),
                    sizeof(known));
      }
    }
    bar.update(static_cast<std::int64_t>(starts[end]));
    end_if_signalled(*control.mesh().world);
  }
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  log::info("Scored them in {:.2f} s", taken.count());
}

}  // namespace tactus::tasks
