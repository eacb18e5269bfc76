#include "train/step/gradient_cache.h"

#include <ATen/ATen.h>
#include <torch/csrc/autograd/autograd.h>

#include <algorithm>
#include <utility>

#include "train/step/tally.h"

namespace tactus::detail {
namespace {

// Where a part lies in the whole, from its `first` row on.
at::Tensor place_of_part(const at::Tensor& whole, std::int64_t first, const at::Tensor& part) {
  at::Tensor place = whole.narrow(0, first, part.size(0));
  for (std::int64_t i = 1; i < part.dim(); ++i) place = place.narrow(i, 0, part.size(i));
  return place;
}

}  // namespace

GradientCache::GradientCache(const ContrastsSamples& model, const std::vector<at::Tensor>& own,
                             ProcessGroup& group, c10::Device device) {
  // The number of dimensions, and then their sizes.
  constexpr std::size_t kMostDimensions = 8;
  std::vector<std::int64_t> own_shape(1 + kMostDimensions);
  for (const at::Tensor& part : own) {
    own_shape[0] = part.dim();
    own_shape[1] += part.size(0);
    for (std::int64_t i = 1; i < part.dim(); ++i) {
      own_shape.at(1 + i) = std::max(own_shape.at(1 + i), part.size(i));
    }
  }
  const at::Tensor shapes = gather_through(device, group, own_shape);
  const at::Tensor largest = shapes.amax(0);
  const auto* const sizes = largest.const_data_ptr<std::int64_t>();
  std::vector<std::int64_t> whole_shape(sizes + 1, sizes + 1 + sizes[0]);
  const at::Tensor samples = shapes.select(1, 1);
  whole_shape.at(0) = samples.sum().item<std::int64_t>();
  next_ = samples.narrow(0, 0, group.rank()).sum().item<std::int64_t>();

  // A sum with the others' zeros gathers shares of any size.
  const at::Tensor all = at::zeros(whole_shape, at::device(device));
  std::int64_t first = next_;
  for (const at::Tensor& part : own) {
    place_of_part(all, std::exchange(first, first + part.size(0)), part).copy_(part);
  }
  group.sum(all, ProcessGroup::kEveryone)();

  const at::Tensor losses = model.sample_losses(all.requires_grad_());
  gradients_ = torch::autograd::grad({losses.sum()}, {all}).at(0);
  losses_ = losses.detach();
}

at::Tensor GradientCache::next_loss(const at::Tensor& embeddings) {
  const std::int64_t count = embeddings.size(0);
  const std::int64_t first = std::exchange(next_, next_ + count);
  const at::Tensor slope = (embeddings * place_of_part(gradients_, first, embeddings)).sum();
  return losses_.narrow(0, first, count).sum() + (slope - slope.detach());
}

}  // namespace tactus::detail
