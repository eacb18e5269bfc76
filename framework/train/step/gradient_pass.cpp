#include "train/step/gradient_pass.h"

#include <ATen/ops/cat.h>
#include <c10/util/ScopeExit.h>

#include <format>
#include <optional>
#include <utility>

#include "ops/autocast.h"
#include "ops/generator.h"
#include "ops/memory_budget.h"
#include "tactus/core/errors.h"
#include "train/step/device_batch.h"
#include "train/step/gradient_cache.h"
#include "train/step/tally.h"

namespace tactus::detail {
namespace {

// One try at a batch's gradient, with one microbatch size.
class Attempt {
 public:
  Attempt(const StepParts& step, const Batch& whole)
      : step_(step),
        run_(step.run),
        data_(run_.data),
        parallelism_(data_.parallelism()),
        parts_(step.microbatching.split(whole)),
        size_(parts_.empty() ? 0 : parts_.front().samples()),
        total_(data_.device) {
    for (const Batch& part : parts_) {
      total_.add_weights(weights_.emplace_back(data_.model->loss_weights(part)));
    }
    tally_ = tally_batch(run_, {whole.tokens(), std::ssize(parts_)}, total_);
  }

  /// 0 if it worked on every process, and otherwise the size that was too much for one.
  std::int64_t run() {
    if (const std::int64_t too_many = fill_cache()) return too_many;
    PassReport report{.may_retry = step_.microbatching.may_halve()};
    {
      const Parallelism::Scope passes(parallelism_, Parallelism::Passes::ForwardAndBackward);
      const bool fits = fits_in_memory([&] {
        for (Batch& part : parts_) move_to_device(part, data_.device);
        for (std::size_t i = 0; i < parts_.size(); ++i) {
          pass_over(parts_[i], weights_[i], i + 1 == parts_.size());
        }
      });
      report.too_many = fits ? 0 : size_;
      // Also after running out of memory, since the others are waiting.
      report.had_gradients = parallelism_.finish_gradients(tally_.passes);
    }
    return tally_passes(run_, report, total_);
  }

  BatchResult result() const { return {total_, tally_.tokens}; }

 private:
  bool fits_in_memory(const std::function<void()>& work) const {
    try {
      work();
      return true;
    } catch (const c10::OutOfMemoryError&) {
      // The rest of its tensor group is in the middle of a layer, and cannot be called back.
      if (data_.mesh.tensor->size() > 1) {
        throw Error(
            std::format("out of memory with {} samples at once; with tensor parallelism, lower "
                        "train.microbatch_size yourself",
                        size_));
      }
      forget_outputs();
      data_.model_state.gradients().clear();
      if (data_.device.is_cuda()) ops::release_unused_gpu_memory();
      return false;
    }
  }

  // Returns as run() does.
  std::int64_t fill_cache() {
    ProcessGroup& group = *data_.mesh.data;
    const auto* const model = dynamic_cast<const ContrastsSamples*>(data_.model.get());
    if (model == nullptr || (parts_.size() <= 1 && group.size() == 1)) return 0;
    std::vector<at::Tensor> embeddings;
    bool fits = true;
    {
      const Parallelism::Scope passes(parallelism_, Parallelism::Passes::Forward);
      fits = fits_in_memory([&] { embed_parts(embeddings); });
      for (std::int64_t i = std::ssize(embeddings); i < tally_.passes; ++i) parallelism_.end_pass();
    }
    const at::Tensor too_many = gather_through(data_.device, group, {fits ? 0 : size_}).max();
    if (too_many.item<std::int64_t>() == 0) {
      cache_.emplace(*model, embeddings, group, data_.device);
    }
    return too_many.item<std::int64_t>();
  }

  // A pass that leaves no trace: no events, no activations for callbacks, no random numbers used.
  void embed_parts(std::vector<at::Tensor>& embeddings) {
    const at::NoGradGuard no_gradients;
    const ops::GeneratorScope generator(data_.device);
    const auto give_back = c10::make_scope_exit(
        [this, taps = std::exchange(data_.model->taps(), {})] { data_.model->taps() = taps; });
    for (Batch& part : parts_) {
      move_to_device(part, data_.device);
      at::Tensor of_part;
      compute(data_.precision, [&] { of_part = data_.model->forward(part).at("embeddings"); });
      parallelism_.end_pass();
      embeddings.push_back(of_part);
    }
    step_.undo_forward();
  }

  // The model's own work. Callbacks run outside it, so they have no say in the microbatch size.
  template <class Work>
  void compute(Precision precision, const Work& work) const {
    const ops::MemoryBudget budget(step_.microbatching.memory_budget());
    const ops::AutocastScope autocast(data_.device.type(), precision);
    work();
  }

  // The weights of all microbatches and processes were added up before the first of them ran.
  void check_weights(const std::vector<double>& counted,
                     const std::shared_ptr<const Batch>& loaded) const {
    if (data_.pass.batch.host_copy && data_.pass.batch.host_copy == loaded) return;
    if (run_.setup.algorithms.empty() ||
        data_.model->loss_weights(data_.pass.batch.on_host()) == counted) {
      return;
    }
    throw Error(
        "an algorithm has changed which labels count after the loss's weights were added up; do "
        "that at BEFORE_TRAIN_BATCH or earlier");
  }

  void pass_over(Batch& part, const std::vector<double>& weights, bool is_last) {
    const std::shared_ptr<const Batch> loaded = part.host_copy;
    data_.pass.batch = std::move(part);
    run_.emit(Event::BEFORE_FORWARD);
    compute(data_.precision, [&] { data_.pass.outputs = data_.model->forward(data_.pass.batch); });
    run_.emit(Event::AFTER_FORWARD);

    run_.emit(Event::BEFORE_LOSS);
    check_weights(weights, loaded);
    compute(data_.precision, [&] {
      data_.pass.loss_sums =
          cache_ ? std::vector{cache_->next_loss(data_.pass.outputs.at("embeddings"))}
                 : data_.model->loss(data_.pass.batch, data_.pass.outputs);
    });
    run_.emit(Event::AFTER_LOSS);

    run_.emit(Event::BEFORE_BACKWARD);
    total_.add_sums(data_.pass.loss_sums);
    compute(Precision::Fp32, [&] { backward(is_last); });
    run_.emit(Event::AFTER_BACKWARD);
    forget_outputs();
  }

  void backward(bool is_last) const {
    parallelism_.begin_backward(is_last);
    const at::Tensor share = total_.share_of(data_.pass.loss_sums);
    if (share.defined() && share.requires_grad()) {
      (step_.scaler != nullptr ? share * step_.scaler->scale() : share).backward();
    }
    parallelism_.end_pass();
  }

  void forget_outputs() const {
    data_.pass.outputs.clear();
    data_.pass.loss_sums.clear();
  }

  const StepParts& step_;
  RunContext& run_;
  StateData& data_;
  Parallelism& parallelism_;
  std::vector<Batch> parts_;
  /// The samples of the largest.
  std::int64_t size_;
  std::vector<std::vector<double>> weights_;
  LossTotal total_;
  BatchTally tally_;
  std::optional<GradientCache> cache_;
};

}  // namespace

BatchResult accumulate_gradients(const StepParts& step) {
  StateData& data = step.run.data;
  Batch whole = std::move(data.pass.batch);
  const at::Tensor generator = ops::generator_state(data.device);
  while (true) {
    Attempt attempt(step, whole);
    const std::int64_t too_many = attempt.run();
    if (too_many == 0) {
      data.pass.batch = std::move(whole);
      return attempt.result();
    }
    step.microbatching.halve(too_many);
    data.model_state.gradients().clear();
    step.undo_forward();
    ops::set_generator_state(data.device, generator);
  }
}

}  // namespace tactus::detail
