#include "tactus/nn/block.h"

#include <ATen/ATen.h>

#include "ops/gpu.h"
#include "ops/linear_routes.h"
#include "ops/recompute.h"
#include "tactus/core/errors.h"

namespace tactus::nn {

Block::Block(const Scope& scope, std::int64_t width, const BlockOptions& options)
    : scope_(scope),
      is_pre_norm_(options.is_pre_norm),
      attention_(scope, width, options.attention),
      around_attention_{scope.norm(options.attention_norm, width, options.norm),
                        scope.parent_of(options.attention.output),
                        options.attention_output_dropout},
      mlp_(scope, width, options.mlp),
      around_mlp_{scope.norm(options.mlp_norm, width, options.norm),
                  scope.parent_of(options.mlp.output), options.mlp_output_dropout},
      attention_name_(scope.name() + ".attention"),
      intermediate_name_(scope.name() + ".intermediate") {
  if (!is_pre_norm_ && (!around_attention_.norm || !around_mlp_.norm)) {
    throw Error("a post-norm block needs both of its norms");
  }
  if (is_pre_norm_) around_attention_.next_norm = around_mlp_.norm;
}

void Block::precede(const Block& next) {
  // A block that is recomputed hands on nothing but the stream.
  if (is_pre_norm_ && next.is_pre_norm_ && !scope_.recomputation().blocks) {
    around_mlp_.next_norm = next.around_attention_.norm;
  }
}

ops::Forked Block::forward(const ops::Forked& x, Pass& pass, const at::Tensor& wanted) const {
  // The attention weights', and each half's output's.
  constexpr std::uint64_t kDropoutSites = 3;
  if (wanted.defined() && pass.is_observed()) {
    // The observer sees every token, and training rounds the same whether it is observed or not.
    const at::NoGradGuard no_gradients;
    Pass for_show = pass;
    compute(x, for_show, {});
    pass.stop_observing();
  }
  if (!scope_.recomputation().blocks) return compute(x, pass, wanted);
  const auto from_start = [this, wanted,
                           start = std::make_shared<Pass>(pass)](const at::Tensor& input) {
    Pass replay = *start;
    start->stop_observing();
    return compute({input, input}, replay, wanted).stream;
  };
  pass.skip_dropouts(kDropoutSites + mlp_.dropout_sites());
  const at::Tensor out = ops::recomputed(from_start, x.stream, module().parameters());
  return {out, out};
}

ops::Forked Block::compute(const ops::Forked& x, Pass& pass, const at::Tensor& wanted) const {
  at::Tensor context = attention_.attend(input_of(around_attention_, x), pass);
  at::Tensor stream = x.stream;
  if (wanted.defined()) {
    const at::Tensor positions = ops::upload(wanted, stream.device());
    context = context.index_select(0, positions);
    stream = stream.index_select(0, positions);
    pass.keep_only(wanted);
  }
  const ops::Forked attended = add(around_attention_, attention_.output(), context, stream, pass);
  pass.observe(attention_name_, attended.stream);
  const std::function<at::Tensor()> activate = mlp_.widen(input_of(around_mlp_, attended), pass);
  const at::Tensor widened = pass.observe(intermediate_name_, activate());
  ops::Forked out = add(around_mlp_, mlp_.output(), widened, attended.stream, pass);
  if (scope_.recomputation().activation) ops::free_until_backward(widened, out.stream, activate);
  pass.observe(scope_.name(), out.stream);
  return out;
}

at::Tensor Block::input_of(const Residual& half, const ops::Forked& x) const {
  // Unless the half before has normalized it already.
  const bool needs_norm = is_pre_norm_ && half.norm && x.for_products.is_same(x.stream);
  // So that a block rounds alike whether it is recomputed or not.
  return ops::cast_for_products(needs_norm ? half.norm->forward(x.stream) : x.for_products);
}

ops::Forked Block::add(const Residual& half, const Linear& output, const at::Tensor& x,
                       const at::Tensor& stream, Pass& pass) const {
  if (is_pre_norm_) {
    const at::Tensor added =
        ops::dropout(output.forward(x), pass.next_dropout(half.scope.module(), half.dropout));
    if (half.next_norm) return half.next_norm->fork_sum(added, stream);
    const at::Tensor sum = stream + added;
    return {sum, sum};
  }
  const Product product = output.product(x);
  return half.norm->fork(
      product.values, {product.bias, pass.next_dropout(half.scope.module(), half.dropout), stream});
}

bool Block::is_capturable() const {
  return attention_.is_capturable() && !scope_.recomputation().activation &&
         !scope_.recomputation().blocks;
}

}  // namespace tactus::nn
