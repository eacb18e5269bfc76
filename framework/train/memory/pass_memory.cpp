#include "train/memory/pass_memory.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "ops/autocast.h"
#include "ops/memory_budget.h"
#include "tactus/train/model.h"

namespace tactus::detail {
namespace {

double extent_of(const Batch& batch) {
  return static_cast<double>(batch.tokens() > 0 ? batch.tokens() : batch.samples());
}

struct PassReading {
  double size, kept, peak;
};

PassReading read_pass(Model& model, const Batch& batch, Precision precision) {
  const auto account = std::make_shared<ops::MemoryAccount>();
  const ops::MemoryCounting counting(account);
  const ops::MemoryBudget budget(ops::usable_memory() / 2);
  TensorMap outputs;
  at::Tensor loss = at::zeros({});
  {
    const ops::AutocastScope autocast(c10::kCPU, precision);
    outputs = model.forward(batch);
    for (const at::Tensor& sum : model.loss(batch, outputs)) loss = loss + sum;
  }
  const auto kept = static_cast<double>(account->bytes);
  if (loss.requires_grad()) loss.backward();
  return {extent_of(batch), kept, static_cast<double>(account->peak)};
}

}  // namespace

std::optional<PassMemory> count_pass(const TrainerSetup& setup, const Batch& batch,
                                     ActivationCount::Settings settings) {
  // LibTorch's own operations stand in for the fused ones there, and keep far more.
  if (setup.run.kernels == Kernels::Reference ||
      (!settings.is_on_gpu && settings.precision == Precision::Fp16)) {
    return {};
  }
  double of_teachers = 0;
  for (const std::shared_ptr<Algorithm>& algorithm : setup.algorithms) {
    if (algorithm->teacher() == nullptr) continue;
    ActivationCount taught(
        {.is_on_gpu = settings.is_on_gpu,
         .precision = settings.precision,
         .type_of = [](const at::Tensor& parameter) { return parameter.scalar_type(); }});
    if (!algorithm->teacher()->count_activations(batch, taught)) return {};
    of_teachers = std::max(of_teachers, taught.largest_operation());
    settings.has_teacher = true;
  }
  ActivationCount count(std::move(settings));
  if (!setup.model->count_activations(batch, count)) return {};
  count.add({.scratch = of_teachers});
  return PassMemory{count.peak(/*keeps_gradients=*/false), count.peak(/*keeps_gradients=*/true)};
}

MeasuredPass::MeasuredPass(Model& model, const Batch& batch, Precision precision, Kernels kernels) {
  // Batch norm cannot train on one sample.
  constexpr std::int64_t kFewest = 2;
  constexpr std::int64_t kMost = 8;
  const at::AutoGradMode with_gradients(true);
  const ops::KernelScope scope(kernels);
  const auto read = [&](std::int64_t samples) {
    return read_pass(model, batch.slice(0, std::min(samples, batch.samples())), precision);
  };
  // The first makes any gradients that are missing.
  read(kFewest);
  const PassReading few = read(kFewest);
  const PassReading more = read(kMost);
  size_ = more.size;
  bytes_ = more.peak;
  // A large gradient can be the peak of both, and hide how the rest grows.
  slope_ = more.size > few.size
               ? std::max(more.peak - few.peak, more.kept - few.kept) / (more.size - few.size)
               : more.kept / more.size;
}

double MeasuredPass::activations(const Batch& batch) const {
  return std::max(0.0, bytes_ + (slope_ * (extent_of(batch) - size_)));
}

}  // namespace tactus::detail
