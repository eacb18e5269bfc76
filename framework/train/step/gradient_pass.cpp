#include "train/step/gradient_pass.h"

#include <ATen/ops/cat.h>
#include <c10/util/ScopeExit.h>

#include <algorithm>
#include <format>
#include <optional>
#include <string>
#include <utility>

#include "ops/autocast.h"
#include "ops/generator.h"
#include "ops/interception/batch_statistics.h"
#include "ops/memory_budget.h"
#include "ops/routing.h"
#include "tactus/core/errors.h"
#include "train/engine/out_of_memory.h"
#include "train/setup/batching.h"
#include "train/step/device_batch.h"
#include "train/step/even_passes.h"
#include "train/step/gradient_cache.h"
#include "train/step/model_errors.h"
#include "train/step/rounded_accumulation.h"
#include "train/step/tally.h"

namespace tactus::detail {
namespace {

constexpr std::string_view kBackward = "the backward pass";

struct Microbatch {
  Batch batch;
  /// Of the loss's terms.
  std::vector<double> weights;
  /// How much each sample counts: a half if it is there twice, and nothing in a stand-in.
  double share = 1;

  bool is_stand_in() const { return share == 0; }
  /// Without the copies.
  at::Tensor own_rows(const at::Tensor& rows) const {
    return share < 1 ? rows.slice(0, 0, 1) : rows;
  }
};

std::vector<std::string> figures_of(const Model& model) {
  const auto* const reporter = dynamic_cast<const ReportsFigures*>(&model);
  return reporter != nullptr ? reporter->figure_names() : std::vector<std::string>();
}

// One try at a batch's gradient, with one microbatch size.
class Attempt {
 public:
  Attempt(const StepParts& step, const Batch& whole)
      : step_(step),
        run_(step.run),
        data_(run_.data),
        parallelism_(data_.parallelism()),
        total_(data_.device, figures_of(*data_.model)) {
    for (Batch& part : step.microbatching.split(whole)) {
      size_ = std::max(size_, part.samples());
      std::vector<double> weights = data_.model->loss_weights(part);
      total_.add_weights(weights);
      parts_.push_back({std::move(part), std::move(weights)});
    }
    tally_ = tally_batch(run_, {whole.tokens(), std::ssize(parts_)}, total_);
    if (data_.mesh.data->size() > 1 && step.microbatching.expects_batch_norm(*data_.model)) {
      even_out(whole);
    }
  }

  /// 0 if it worked on every process, and otherwise the size that was too much for one.
  std::int64_t run() {
    if (const std::int64_t too_many = fill_cache()) return too_many;
    PassReport report{.may_retry = step_.microbatching.may_halve()};
    {
      const Parallelism::Scope passes(parallelism_, Parallelism::Passes::ForwardAndBackward);
      const bool fits = fits_in_memory([&] {
        for (Microbatch& part : parts_) pass_over(part, &part == &parts_.back());
      });
      report.too_many = fits ? 0 : size_;
      // Also after running out of memory, since the others are waiting.
      report.had_gradients = parallelism_.finish_gradients(tally_.passes);
      if (fits) check_learns(report.had_gradients);
    }
    return tally_passes(run_, report, total_);
  }

  BatchResult result() const { return {total_, tally_.tokens}; }
  /// The error of an algorithm or a callback, if it was one of those that ran out of memory.
  const std::string& cause() const { return cause_; }

 private:
  void even_out(const Batch& whole) {
    has_shared_statistics_ = true;
    for (Microbatch& part : parts_) {
      if (part.batch.samples() > 1) continue;
      const Batch both = doubled(part.batch);
      part = {both, data_.model->loss_weights(both), 0.5};
    }
    if (!std::exchange(tally_.is_uneven, false)) return;
    const Batch stand_in = doubled(stand_in_for(whole, *data_.mesh.data, data_.device));
    parts_.resize(tally_.passes, {stand_in, {}, 0});
  }

  ops::BatchStatistics::Options statistics_for(const Microbatch& part) {
    ops::BatchStatistics::Options options{.weight = part.share};
    options.on_use = [this] {
      step_.microbatching.note_batch_norm(tally_.passes > 1);
      has_shared_statistics_ = data_.mesh.data->size() > 1;
      if (!tally_.is_uneven) return;
      throw Error(
          "its batch norm cannot be shared by processes that have unequally many microbatches, "
          "unless it is a module with BatchNorm in its name, or has a buffer running_mean");
    };
    if (data_.mesh.data->size() == 1) return options;
    options.sum = [group = data_.mesh.data](const at::Tensor& own) {
      group->sum(own, ProcessGroup::kEveryone)();
    };
    return options;
  }

  // A loss of zero may well be a constant, and an algorithm may have frozen all in the end.
  void check_learns(const std::vector<double>& had_gradients) const {
    const Gradients& gradients = data_.model_state.gradients();
    const bool has_any =
        had_gradients.empty() ? gradients.has_any() : std::ranges::max(had_gradients) > 0;
    if ((has_any && has_graph_) || !total_.has_weight() ||
        !total_.sums().ne(0).any().item<bool>()) {
      return;
    }
    const auto trains = [](const auto& entry) { return entry.second.requires_grad(); };
    const bool trains_any = std::ranges::any_of(data_.model->unique_parameters(), trains);
    if (!trains_any && data_.clock.now().batch > 0) return;
    throw Error(std::format(
        "the loss of {} has no gradient, so nothing would be learnt: {}", occasion(),
        trains_any ? "it depends on none of the model's parameters; look for detach(), item(), a "
                     "NoGradGuard, or a module that is not registered"
                   : "the model has no parameter that requires one; register its modules, and "
                     "leave some unfrozen"));
  }

  RandomKey rounding_key(std::int64_t pass) const {
    const RandomKey step =
        RandomKey(run_.setup.run.seed)[kGradientRoundingStream][data_.clock.now().batch];
    return step[data_.mesh.data->rank()][pass];
  }

  std::string occasion() const { return std::format("batch {}", data_.clock.now().batch + 1); }

  bool fits_in_memory(const std::function<void()>& work) {
    try {
      work();
      return true;
    } catch (const c10::OutOfMemoryError&) {
      cause_.clear();
    } catch (const ComponentOutOfMemory& error) {
      cause_ = error.what();
    }
    // The rest of its tensor group is in the middle of a layer, and cannot be called back.
    if (data_.mesh.tensor->size() > 1) {
      throw Error(
          std::format("out of memory with {} samples at once; with tensor parallelism, lower "
                      "train.microbatch_size yourself",
                      size_));
    }
    // So are those that share its batch norm.
    if (has_shared_statistics_) step_.microbatching.refuse_to_split(size_);
    forget_outputs();
    data_.pass.batch = {};
    data_.model_state.gradients().clear();
    if (!data_.device.is_cpu()) ops::release_unused_gpu_memory();
    return false;
  }

  // Returns as run() does.
  std::int64_t fill_cache() {
    ProcessGroup& group = *data_.mesh.data;
    const auto* const model = dynamic_cast<const ContrastsSamples*>(data_.model.get());
    if (model == nullptr || (parts_.size() <= 1 && group.size() == 1)) return 0;
    std::vector<at::Tensor> embeddings;
    std::int64_t passed = 0;
    bool fits = true;
    {
      const Parallelism::Scope passes(parallelism_, Parallelism::Passes::Forward);
      fits = fits_in_memory([&] { embed_parts(embeddings, passed); });
      for (std::int64_t i = passed; i < tally_.passes; ++i) parallelism_.end_pass();
    }
    const at::Tensor too_many = gather_through(data_.device, group, {fits ? 0 : size_}).max();
    if (too_many.item<std::int64_t>() == 0) {
      cache_.emplace(*model, embeddings, group, data_.device);
    }
    return too_many.item<std::int64_t>();
  }

  // A pass that leaves no trace: no events, no activations for callbacks, no random numbers used.
  void embed_parts(std::vector<at::Tensor>& embeddings, std::int64_t& passed) {
    const at::NoGradGuard no_gradients;
    const ops::GeneratorScope generator(data_.device);
    // Taps keep the second pass off the graphs, which draw other dropout.
    const ops::GraphScope graphs(ops::GraphScope::is_on() && data_.model->taps().empty());
    const auto give_back = c10::make_scope_exit(
        [this, taps = std::exchange(data_.model->taps(), {})] { data_.model->taps() = taps; });
    for (const Microbatch& part : parts_) {
      data_.pass.batch = part.batch;
      move_to_device(data_.pass.batch, data_.device);
      const Batch& batch = data_.pass.batch;
      // NOLINTNEXTLINE(misc-const-correctness): it counts its uses
      ops::SampleDropout dropout(batch.keys, batch.offsets);
      at::Tensor of_part;
      compute("forward()", part, [&] { of_part = data_.model->forward(batch).at("embeddings"); });
      parallelism_.end_pass();
      ++passed;
      if (!part.is_stand_in()) embeddings.push_back(part.own_rows(of_part));
    }
    step_.undo_forward();
  }

  // The model's own work.
  template <class Work>
  void compute(std::string_view function, const Microbatch& part, const Work& work) {
    try {
      const ops::MemoryBudget budget(step_.microbatching.memory_budget());
      const ops::AutocastScope autocast(data_.device.type(),
                                        function == kBackward ? Precision::Fp32 : data_.precision);
      const ops::BatchStatistics statistics(statistics_for(part));
      work();
    } catch (...) {
      blame_model(data_, function, occasion(), run_.setup.train_data.get());
    }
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

  void pass_over(Microbatch& part, bool is_last) {
    const auto emit = [&](Event event) {
      const ops::MemoryBudget of_algorithms(step_.microbatching.memory_budget());
      if (!part.is_stand_in()) run_.emit(event);
    };
    PassValues& pass = data_.pass;
    pass.batch = std::move(part.batch);
    move_to_device(pass.batch, data_.device);
    const std::shared_ptr<const Batch> loaded = pass.batch.host_copy;
    emit(Event::BEFORE_FORWARD);
    // NOLINTNEXTLINE(misc-const-correctness): it counts its uses
    ops::SampleDropout dropout(pass.batch.keys, pass.batch.offsets);
    compute("forward()", part, [&] { pass.outputs = data_.model->forward(pass.batch); });
    emit(Event::AFTER_FORWARD);

    emit(Event::BEFORE_LOSS);
    if (!part.is_stand_in()) check_weights(part.weights, loaded);
    compute("loss()", part, [&] { pass.loss_sums = loss_of(part); });
    emit(Event::AFTER_LOSS);

    emit(Event::BEFORE_BACKWARD);
    if (part.share < 1 && !cache_) {
      for (at::Tensor& sum : pass.loss_sums) sum = sum * part.share;
    }
    if (!part.is_stand_in()) total_.add_sums(pass.loss_sums, pass.outputs);
    compute(kBackward, part, [&] { backward(is_last); });
    emit(Event::AFTER_BACKWARD);
    forget_outputs();
  }

  std::vector<at::Tensor> loss_of(const Microbatch& part) {
    PassValues& pass = data_.pass;
    if (!cache_) {
      std::vector<at::Tensor> sums = data_.model->loss(pass.batch, pass.outputs);
      check_are_sums(sums, part.weights, pass.batch.samples());
      return sums;
    }
    const at::Tensor& embeddings = pass.outputs.at("embeddings");
    return {part.is_stand_in() ? embeddings.sum() * 0
                               : cache_->next_loss(part.own_rows(embeddings))};
  }

  // The others wait for this process in the backward pass of each batch norm.
  at::Tensor zero_of_outputs() const {
    at::Tensor zero;
    for (const auto& [name, output] : data_.pass.outputs) {
      if (!output.defined() || !output.requires_grad()) continue;
      const at::Tensor none = output.flatten().slice(0, 0, 0).sum();
      zero = zero.defined() ? zero + none : none;
    }
    return zero;
  }

  void backward(bool is_last) {
    parallelism_.begin_backward(is_last);
    at::Tensor share = total_.share_of(data_.pass.loss_sums);
    if (share.defined() && share.requires_grad()) {
      has_graph_ = true;
      if (!parallelism_.shards_model()) step_.strays.look_at(share, *data_.model);
    } else if (share.defined() && has_shared_statistics_) {
      share = zero_of_outputs();
    }
    if (share.defined() && share.requires_grad()) {
      const RoundedAccumulation sums(parallelism_.trained(), rounding_key(backward_passes_++));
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
  std::vector<Microbatch> parts_;
  /// The samples of the largest.
  std::int64_t size_ = 0;
  bool has_shared_statistics_ = false;
  /// Whether the loss of any pass depended on a tensor that needs a gradient.
  bool has_graph_ = false;
  std::int64_t backward_passes_ = 0;
  LossTotal total_;
  BatchTally tally_;
  std::optional<GradientCache> cache_;
  std::string cause_;
};

}  // namespace

BatchResult accumulate_gradients(const StepParts& step) {
  StateData& data = step.run.data;
  Batch whole = std::move(data.pass.batch);
  step.microbatching.prepare(*data.model);
  const at::Tensor generator = ops::generator_state(data.device);
  while (true) {
    Attempt attempt(step, whole);
    const std::int64_t too_many = attempt.run();
    if (too_many == 0) {
      data.pass.batch = std::move(whole);
      return attempt.result();
    }
    step.microbatching.make_room(too_many, *data.model, attempt.cause());
    data.model_state.gradients().clear();
    step.undo_forward();
    ops::set_generator_state(data.device, generator);
  }
}

}  // namespace tactus::detail
