#include "tactus/nn/attention.h"

#include <format>

#include "tactus/core/errors.h"
#include "tactus/ops/attention.h"
#include "tactus/ops/recompute.h"
#include "tactus/ops/rotary.h"

namespace tactus::nn {

Attention::Attention(const Scope& scope, std::int64_t width, const AttentionOptions& options)
    : options_(options), scope_(scope.parent_of(options.projections.at(0))) {
  const std::int64_t count = std::ssize(options.projections);
  if (count != 1 && count != 3) {
    throw Error(std::format("attention: expected 1 or 3 projections, got {}", count));
  }
  if (options.heads < 1 || width % options.heads != 0 ||
      (options.rotary_theta && width / options.heads % 2 != 0)) {
    throw InputError(
        std::format("a width of {} does not make {} heads{}", width, options.heads,
                    options.rotary_theta ? " of the even width that rotary positions need" : ""));
  }
  for (const std::string& path : options.projections) {
    projections_.push_back(scope.linear(path, width, 3 * width / count, options.has_bias));
  }
  output_ = scope.with_deviation(options.output_deviation.value_or(scope.initializer().deviation))
                .linear(options.output, width, width, options.has_bias);
}

at::Tensor Attention::attend(const at::Tensor& x, Pass& pass) const {
  at::Tensor qkv = Linear::forward(projections_, x);
  if (options_.rotary_theta) {
    qkv =
        ops::rotate_queries_and_keys(qkv, pass.rotary_table(head_width(), *options_.rotary_theta));
  }
  const auto gather = [this, dropout = pass.next_dropout(scope_.module(), options_.dropout),
                       pass](const at::Tensor& packed) {
    return ops::attention(packed, pass.sequences(), options_.heads, dropout, slopes_,
                          options_.window);
  };
  const bool recomputes =
      scope_.recomputation().attention && ops::attention_keeps_weights(qkv, slopes_);
  return recomputes ? ops::recomputed(gather, qkv) : gather(qkv);
}

void Attention::use_alibi() {
  if (options_.rotary_theta) {
    throw InputError("the model has rotary positions, which ALiBi cannot replace");
  }
  slopes_ = ops::alibi_slopes(options_.heads);
}

double Attention::products(std::int64_t length) const {
  const std::int64_t width = output_->in_features();
  const std::int64_t seen = options_.window ? std::min(length, (2 * *options_.window) + 1) : length;
  return static_cast<double>(length) *
         static_cast<double>((4 * width * width) + (2 * width * seen));
}

}  // namespace tactus::nn
