#include "ops/cuda/adapters.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "ops/autocast.h"
#include "ops/cuda/launching.h"
#include "ops/cuda/operations.h"
#include "ops/cuda/products.h"

namespace tactus::ops::cuda {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// Lists the parts of a PlaceMatrices, in the order of their places.
template <class T>
class Placement {
 public:
  explicit Placement(const at::Tensor& out)
      : kernel_{{1, out.numel(), 1, kTileColumns}, {}, data<T>(out)} {}

  void add(const at::Tensor& matrix, std::int64_t first, std::int64_t stride,
           std::int64_t left = 0) {
    const bool is_wide = matrix.scalar_type() == at::kFloat;
    kernel_.parts.at(count_++) = {.wide = is_wide ? data<float>(matrix) : nullptr,
                                  .narrow = is_wide ? nullptr : data<Bf16>(matrix),
                                  .first = static_cast<std::int32_t>(first),
                                  .stride = static_cast<std::int32_t>(stride),
                                  .left = static_cast<std::int32_t>(left),
                                  .rows = static_cast<std::int32_t>(matrix.size(0)),
                                  .columns = static_cast<std::int32_t>(matrix.size(1))};
  }
  const PlaceMatrices<T>& kernel() const { return kernel_; }

 private:
  PlaceMatrices<T> kernel_;
  std::size_t count_ = 0;
};

struct FusedGpuLowRank : torch::autograd::Function<FusedGpuLowRank> {
  static at::Tensor forward(AutogradContext* context, at::Tensor out, const at::Tensor& x,
                            at::TensorList /*parameters*/, Updates updates) {
    variable_list saved = AdapterPass::forward(context, x, updates,
                                               place_small_factors(x, out.size(1), updates), out);
    saved.push_back(x);
    context->save_for_backward(saved);
    context->mark_dirty({out});
    return out;
  }

  static variable_list backward(AutogradContext* context, const variable_list& grads) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor& x = saved.back();
    const AdapterPass adapters(context, saved, packed(grads[0]));
    variable_list results = {grads[0], {}};
    if (context->needs_input_grad(1)) {
      adapters.input_gradient(results[1] = at::empty_like(x), /*accumulates=*/false);
    }
    std::ranges::move(adapters.parameter_gradients(x), std::back_inserter(results));
    results.emplace_back();
    return results;
  }
};

}  // namespace

bool takes_updates(const at::Tensor& x, Updates updates) {
  const auto is_plain = [&](const at::Tensor& each) {
    return (each.scalar_type() == at::kFloat || each.scalar_type() == at::kBFloat16) &&
           each.dtype() == updates[0].a.dtype() && each.device() == x.device() &&
           each.is_contiguous() && each.numel() > 0;
  };
  std::int64_t end = 0;
  for (const LowRankUpdate& update : updates) {
    if (!is_plain(update.a) || !is_plain(update.b) || update.a.size(0) != updates[0].a.size(0) ||
        update.scale != updates[0].scale || update.first_column < end ||
        update.first_column % kPack != 0) {
      return false;
    }
    end = update.first_column + update.b.size(0);
  }
  return takes_width(x.size(1)) && 3 * updates.size() <= PlaceMatrices<float>::kMostParts;
}

std::vector<at::Tensor> parameters_of(Updates updates) {
  std::vector<at::Tensor> all;
  for (const LowRankUpdate& update : updates) all.push_back(update.a);
  for (const LowRankUpdate& update : updates) all.push_back(update.b);
  return all;
}

SmallFactors place_small_factors(const at::Tensor& x, std::int64_t width, Updates updates,
                                 at::TensorList biases) {
  if (updates.empty() && biases.empty()) return {};
  const std::int64_t in = x.size(1);
  const std::int64_t rank = updates.empty() ? 0 : updates[0].a.size(0);
  const std::int64_t ranks = divide_up(rank * std::ssize(updates), kPack) * kPack;
  const std::int64_t start_of_b = ranks * in;
  const std::int64_t start_of_bias = start_of_b + (width * ranks);
  const at::Tensor all = x.new_empty({start_of_bias + (biases.empty() ? 0 : width)});
  with_type(x.scalar_type(), [&]<class T>(T) {
    Placement<T> placement(all);
    for (std::int64_t i = 0; i < std::ssize(updates); ++i) {
      placement.add(updates[i].a, i * rank * in, in);
    }
    for (std::int64_t i = 0; i < std::ssize(updates); ++i) {
      placement.add(updates[i].b, start_of_b + (updates[i].first_column * ranks), ranks, i * rank);
    }
    std::int64_t first = start_of_bias;
    for (const at::Tensor& bias : biases) {
      placement.add(bias.unsqueeze(0), first, width);
      first += bias.size(0);
    }
    launch(all, placement.kernel());
  });

  SmallFactors factors;
  if (!biases.empty()) factors.bias = all.slice(0, start_of_bias);
  if (updates.empty()) return factors;
  factors.a = all.as_strided({ranks, in}, {in, 1});
  factors.b = all.as_strided({width, ranks}, {ranks, 1}, start_of_b);
  return factors;
}

std::vector<at::Tensor> AdapterPass::forward(Context* context, const at::Tensor& x, Updates updates,
                                             const SmallFactors& factors, const at::Tensor& out) {
  const at::Tensor down = product(x, factors.a.t(), x.scalar_type());
  multiply(down, factors.b.t(), out, {.scale = updates[0].scale, .accumulates = true});

  std::vector<std::int64_t> first_columns;
  std::vector<std::int64_t> widths;
  for (const LowRankUpdate& update : updates) {
    first_columns.push_back(update.first_column);
    widths.push_back(update.b.size(0));
  }
  auto& settings = context->saved_data;
  settings["adapted_columns"] = first_columns;
  settings["adapted_widths"] = widths;
  settings["rank"] = updates[0].a.size(0);
  settings["scale"] = updates[0].scale;
  settings["adapter_gradients"] = updates[0].a.dtype() == x.dtype() ? x.scalar_type() : at::kFloat;
  return {factors.a, factors.b, down};
}

AdapterPass::AdapterPass(Context* context, at::TensorList saved, const at::Tensor& grad_out)
    : a_(saved[0]),
      down_(saved[2]),
      grad_out_(grad_out),
      first_columns_(context->saved_data["adapted_columns"].toIntVector()),
      widths_(context->saved_data["adapted_widths"].toIntVector()),
      rank_(context->saved_data["rank"].toInt()),
      scale_(context->saved_data["scale"].toDouble()),
      gradient_type_(context->saved_data["adapter_gradients"].toScalarType()) {
  grad_down_ = product(grad_out, saved[1], grad_out.scalar_type(), {.scale = scale_});
}

void AdapterPass::input_gradient(const at::Tensor& grad_x, bool accumulates) const {
  multiply(grad_down_, a_, grad_x, {.accumulates = accumulates});
}

std::vector<at::Tensor> AdapterPass::parameter_gradients(const at::Tensor& x) const {
  const std::int64_t count = std::ssize(widths_);
  std::vector<at::Tensor> gradients = product(grad_down_.t(), x, gradient_type_).split(rank_);
  gradients.resize(count);
  if (count == 1) {
    gradients.push_back(product(grad_out_.narrow(1, first_columns_[0], widths_[0]).t(),
                                down_.narrow(1, 0, rank_), gradient_type_, {.scale = scale_}));
    return gradients;
  }
  // One copy makes all of them contiguous, where autograd would make a copy of each.
  const at::Tensor of_b = product(grad_out_.t(), down_, gradient_type_, {.scale = scale_});
  std::vector<at::Tensor> blocks;
  blocks.reserve(count);
  for (std::int64_t i = 0; i < count; ++i) {
    blocks.push_back(of_b.narrow(0, first_columns_[i], widths_[i]).narrow(1, i * rank_, rank_));
  }
  std::ranges::move(at::cat(blocks).split_with_sizes(widths_), std::back_inserter(gradients));
  return gradients;
}

at::Tensor add_low_rank(const at::Tensor& product, const at::Tensor& x, Updates updates) {
  const NoAutocast own_types;
  const std::vector<at::Tensor> parameters = parameters_of(updates);
  return FusedGpuLowRank::apply(product, packed(x.to(product.scalar_type())),
                                at::TensorList(parameters), updates);
}

}  // namespace tactus::ops::cuda
