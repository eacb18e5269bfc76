#include "tactus/nn/block.h"

#include <format>
#include <utility>

#include <ATen/ATen.h>

#include "ops/gpu.h"
#include "ops/linear_routes.h"
#include "ops/recompute.h"
#include "tactus/core/errors.h"

namespace tactus::nn {

BlockParts block_parts(const Scope& scope, std::int64_t width, const BlockOptions& options) {
  const auto around = [&](const std::string& norm, const std::string& output, double dropout) {
    if (!options.is_pre_norm && norm.empty()) {
      throw Error("a post-norm block needs both of its norms");
    }
    Residual residual{.dropout = dropout};
    (options.is_pre_norm ? residual.input_norm : residual.sum_norm) =
        scope.norm(norm, width, options.norm);
    residual.dropout_module = &scope.parent_of(output).module();
    return residual;
  };
  BlockParts parts;
  parts.mixer = std::make_unique<Attention>(scope, width, options.attention);
  parts.around_mixer =
      around(options.attention_norm, options.attention.output, options.attention_output_dropout);
  parts.feed_forward = std::make_unique<Mlp>(scope, width, options.mlp);
  parts.around_feed_forward =
      around(options.mlp_norm, options.mlp.output, options.mlp_output_dropout);
  return parts;
}

Block::Block(const Scope& scope, BlockParts parts)
    : scope_(scope),
      mixer_(std::move(parts.mixer)),
      feed_forward_(std::move(parts.feed_forward)),
      first_{std::move(parts.around_mixer)},
      second_{std::move(parts.around_feed_forward)},
      attention_name_(scope.name() + ".attention"),
      intermediate_name_(scope.name() + ".intermediate") {
  if (!mixer_ || !feed_forward_) {
    throw Error(std::format("the block {} needs a mixer and a feed-forward", scope.name()));
  }
  for (Residual* const residual : {&first_.residual, &second_.residual}) {
    if (residual->dropout_module == nullptr) residual->dropout_module = &module();
  }
  first_.precede(second_);
}

void Block::precede(Block& next) {
  // A block that is recomputed takes and hands on nothing but the stream.
  if (!scope_.recomputation().blocks && !next.scope_.recomputation().blocks) {
    second_.precede(next.first_);
  }
}

ops::Forked Block::forward(const ops::Forked& x, Pass& pass, const at::Tensor& wanted) const {
  if (wanted.defined() && pass.is_observed()) {
    // The observer sees every token, and training rounds the same whether it is observed or not.
    const at::NoGradGuard no_gradients;
    Pass for_show = pass;
    compute(x, for_show, {});
    pass.stop_observing();
  }
  if (!scope_.recomputation().blocks) return compute(x, pass, wanted);
  // The first call uses the pass itself, and the backward pass's a copy of it as it is now.
  Pass start = pass;
  start.stop_observing();
  const auto from_start = [this, wanted, start,
                           first = std::make_shared<Pass*>(&pass)](const at::Tensor& input) {
    Pass replay = start;
    Pass* const own = std::exchange(*first, nullptr);
    return compute({input, input}, own != nullptr ? *own : replay, wanted).stream;
  };
  const at::Tensor out = ops::recomputed(from_start, x.stream, module().parameters());
  return {out, out};
}

ops::Forked Block::compute(const ops::Forked& x, Pass& pass, const at::Tensor& wanted) const {
  at::Tensor context = mixer_->attend(first_.input(x), pass);
  at::Tensor stream = x.stream;
  if (wanted.defined()) {
    const at::Tensor positions = ops::upload(wanted, stream.device());
    context = context.index_select(0, positions);
    stream = stream.index_select(0, positions);
    pass.keep_only(wanted);
  }
  const ops::Forked attended = first_.add(mixer_->output(), context, stream, pass);
  pass.observe(attention_name_, attended.stream);
  const std::function<at::Tensor()> activate = feed_forward_->widen(second_.input(attended), pass);
  const at::Tensor widened = pass.observe(intermediate_name_, activate());
  ops::Forked out = second_.add(feed_forward_->output(), widened, attended.stream, pass);
  if (scope_.recomputation().activation) ops::free_until_backward(widened, out.stream, activate);
  pass.observe(scope_.name(), out.stream);
  return out;
}

void Block::check_split(std::int64_t processes) const {
  mixer_->check_split(processes);
  feed_forward_->check_split(processes);
}

std::optional<std::int64_t> Block::capturable_head_width() const {
  const bool recomputes = scope_.recomputation().activation || scope_.recomputation().blocks;
  if (recomputes || !feed_forward_->is_capturable()) return {};
  return mixer_->capturable_head_width();
}

void Block::Half::precede(Half& next) {
  if (!residual.sum_norm) next_norm = std::exchange(next.residual.input_norm, nullptr);
}

at::Tensor Block::Half::input(const ops::Forked& x) const {
  // The cast makes a block round alike whether it is recomputed or not.
  return ops::cast_for_products(residual.input_norm ? residual.input_norm->forward(x.stream)
                                                    : x.for_products);
}

ops::Forked Block::Half::add(const Linear& output, const at::Tensor& x, const at::Tensor& stream,
                             Pass& pass) const {
  // A norm of the sum adds the bias itself, unless another norm comes between.
  Product product =
      residual.sum_norm && !residual.output_norm ? output.product(x) : Product{output.forward(x)};
  if (residual.output_norm) product.values = residual.output_norm->forward(product.values);
  const ops::Dropout dropout = pass.next_dropout(*residual.dropout_module, residual.dropout);
  if (residual.sum_norm) {
    return residual.sum_norm->fork(product.values, {product.bias, dropout, stream});
  }

  if (next_norm) return next_norm->fork_sum(product.values, {{}, dropout, stream});
  const at::Tensor sum = stream + ops::dropout(product.values, dropout);
  return {sum, sum};
}

}  // namespace tactus::nn
