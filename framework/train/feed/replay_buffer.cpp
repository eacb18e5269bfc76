#include "tactus/data/replay_buffer.h"

#include <ATen/ATen.h>

#include <format>

#include "tactus/core/errors.h"

namespace tactus {
namespace {

constexpr std::uint64_t kCollectingStream = 0;
constexpr std::uint64_t kDrawingStream = 1;

std::string form_of_samples(const TensorMap& tensors) {
  std::string text;
  for (const auto& [name, tensor] : tensors) {
    text += c10::str(text.empty() ? "" : ", ", '"', name, "\" ", tensor.scalar_type(), " ",
                     tensor.sizes().slice(1));
  }
  return text;
}

}  // namespace

void ReplayBufferOptions::declare(OptionSet& options) {
  options.add("capacity", capacity, "How many of the newest samples it keeps.").at_least(1);
  options.add("min_size", min_size, "How many it must have before the first batch.").at_least(1);
  options.add("wait", wait, "How long to wait for another thread to add those.").check([this] {
    if (wait.unit() != TimeUnit::WallTime) throw InputError("expected wall time, such as \"1m\"");
  });
  options.review({"min_size", "capacity"}, [this](Review& review) {
    if (min_size > capacity) review.fail("min_size", "it is more than the capacity");
  });
}

ReplayBuffer::ReplayBuffer(const Options& options) : options_(validated(options)) {}

void ReplayBuffer::check_fits(const TensorMap& samples) const {
  if (samples.empty()) throw Error("a replay buffer's samples need at least one tensor");
  for (const auto& [name, tensor] : samples) {
    if (tensor.dim() > 0 && tensor.size(0) == samples.begin()->second.size(0)) continue;
    throw Error(
        std::format("the tensor \"{}\" for a replay buffer needs one row for each sample", name));
  }
  if (rows_.empty() || form_of_samples(samples) == form_of_samples(rows_)) return;
  throw Error(std::format("the replay buffer's samples have {}, and these have {}",
                          form_of_samples(rows_), form_of_samples(samples)));
}

void ReplayBuffer::make_room(const TensorMap& samples, std::int64_t rows) {
  for (const auto& [name, tensor] : samples) {
    at::Tensor& stored = rows_[name];
    if (stored.defined() && stored.size(0) >= rows) continue;
    std::vector<std::int64_t> sizes = tensor.sizes().vec();
    sizes[0] = std::min(2 * rows, options_.capacity);
    const at::Tensor grown = at::empty(sizes, tensor.scalar_type());
    if (stored.defined()) grown.narrow(0, 0, held()).copy_(stored.narrow(0, 0, held()));
    stored = grown;
  }
}

void ReplayBuffer::add(const TensorMap& samples) {
  // Actors often run in inference mode, whose tensors could not be written to outside it.
  const c10::InferenceMode ordinary_tensors(false);
  const std::scoped_lock lock(mutex_);
  check_fits(samples);
  const std::int64_t count = samples.begin()->second.size(0);
  const std::int64_t kept = std::min(count, options_.capacity);
  make_room(samples, std::min(added_ + count, options_.capacity));
  const at::Tensor places = at::arange(added_ + count - kept, added_ + count) % options_.capacity;
  for (const auto& [name, tensor] : samples) {
    rows_.at(name).index_copy_(0, places, tensor.detach().slice(0, count - kept).cpu());
  }
  added_ += count;
  changed_.notify_all();
}

void ReplayBuffer::finish() {
  const std::scoped_lock lock(mutex_);
  is_finished_ = true;
  changed_.notify_all();
}

void ReplayBuffer::reopen() {
  const std::scoped_lock lock(mutex_);
  is_finished_ = false;
}

bool ReplayBuffer::is_finished() const {
  const std::scoped_lock lock(mutex_);
  return is_finished_;
}

std::int64_t ReplayBuffer::size() const {
  const std::scoped_lock lock(mutex_);
  return held();
}

std::int64_t ReplayBuffer::added() const {
  const std::scoped_lock lock(mutex_);
  return added_;
}

std::optional<SourcedBatch> ReplayBuffer::next(const BatchRequest& request, const State& state,
                                               Control& control) {
  if (request.shape.size.in_tokens) {
    throw InputError("train.batch_size is in tokens, and a replay buffer's samples have none");
  }
  for (std::int64_t round = 0; !is_finished(); ++round) {
    const std::int64_t before = added();
    collect(request.key[kCollectingStream][request.rank][round], state, control);
    if (added() == before || size() >= options_.min_size) break;
  }

  std::unique_lock lock(mutex_);
  if (!changed_.wait_for(lock, std::chrono::nanoseconds(options_.wait.count()),
                         [this] { return is_finished_ || held() >= options_.min_size; })) {
    throw Error(
        std::format("it has {} samples, and its min_size is {}; add more first, or let it `wait` "
                    "for the thread that does",
                    held(), options_.min_size));
  }
  if (is_finished_) return {};

  std::vector<std::int64_t> drawn;
  const std::int64_t count = request.shape.size.count;
  for (std::int64_t i = 0; i < count; ++i) {
    if (i * request.processes / count != request.rank) continue;
    drawn.push_back(request.key[kDrawingStream][i].below(held()));
  }
  const at::Tensor places = at::tensor(drawn, at::kLong);
  SourcedBatch given;
  for (const auto& [name, stored] : rows_) {
    given.batch.per_sample[name] = stored.index_select(0, places);
  }
  return given;
}

void ReplayBuffer::save_rank_state(SavedState& saved) const {
  const std::scoped_lock lock(mutex_);
  saved.values["replay"] = {
      {"added", added_}, {"capacity", options_.capacity}, {"finished", is_finished_}};
  for (const auto& [name, stored] : rows_) {
    saved.tensors["replay/" + name] = stored.narrow(0, 0, held()).clone();
  }
}

void ReplayBuffer::load_rank_state(const SavedState& saved) {
  constexpr std::string_view kPrefix = "replay/";
  const nlohmann::json& own = saved.values.at("replay");
  if (own.at("capacity") != options_.capacity) {
    throw InputError(std::format("the checkpoint's buffer has a capacity of {}, and this one of {}",
                                 own.at("capacity").dump(), options_.capacity));
  }
  const std::scoped_lock lock(mutex_);
  added_ = own.at("added");
  is_finished_ = own.at("finished");
  rows_.clear();
  for (const auto& [name, tensor] : saved.tensors) {
    if (name.starts_with(kPrefix)) rows_[name.substr(kPrefix.size())] = tensor.clone();
  }
}

}  // namespace tactus
