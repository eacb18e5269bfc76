// What each layer holds in a training pass. This mirrors what the fused operations save, and
// tests/app/fit_test.cpp holds it to what is measured.
#include <algorithm>
#include <iterator>

#include "nn/matmul_count.h"
#include "ops/autocast.h"
#include "tactus/nn/patches.h"
#include "tactus/nn/transformer.h"

namespace tactus::nn {

using detail::ActivationCount;

namespace {

// Which side of a matmul tensor parallelism divides.
enum class SplitSide : std::uint8_t { Outputs, Inputs };

// Its other parameters are an adapter's.
at::Tensor matrix_of(const Weight& weight) {
  return std::ranges::max(weight.parameters(), {}, &at::Tensor::numel);
}

ActivationCount::Operation matmul_of(const std::vector<const Weight*>& stack, SplitSide side,
                                     const ActivationCount& count) {
  ActivationCount::Operation matmul;
  std::int64_t in = stack.front()->in_features();
  std::int64_t out = 0;
  for (const Weight* const weight : stack) {
    out += weight->out_features();
    std::ranges::copy(weight->parameters(), std::back_inserter(matmul.parameters));
    if (count.settings().gathers_blocks) continue;
    const at::Tensor values = matrix_of(*weight);
    // In fp32, trained weights are joined for one wide matmul. A GPU casts frozen ones again.
    const bool is_joined = stack.size() > 1 && !count.is_mixed() && values.requires_grad();
    const double copy = is_joined ? count.bytes_of(values) : bytes_of_cast(*weight, count);
    (count.settings().is_on_gpu && !values.requires_grad() ? matmul.scratch : matmul.kept) += copy;
  }
  std::int64_t& divided = side == SplitSide::Inputs ? in : out;
  divided = count.share(divided);
  if (std::ranges::any_of(stack, [](const Weight* each) { return keeps_input(*each); })) {
    matmul.kept += count.narrow(in);
  }
  // The gradient of the residual stream is at hand throughout.
  const std::int64_t width = side == SplitSide::Inputs ? out : in;
  matmul.scratch += count.narrow(in + out) + count.wide(width);
  return matmul;
}

void count_inputs(Linear::Stack stack, ActivationCount& count) {
  std::vector<const Weight*> weights;
  for (const std::shared_ptr<Linear>& linear : stack) weights.push_back(&linear->weight());
  count.add(matmul_of(weights, SplitSide::Outputs, count));
}

// A GPU's LayerNorm saves its input in the matmuls' type, and any other norm in fp32.
void count_norm(const Norm* norm, std::int64_t width, ActivationCount& count) {
  if (norm == nullptr) return;
  const bool is_narrow =
      count.settings().is_on_gpu && dynamic_cast<const LayerNorm*>(norm) != nullptr;
  count.add({.kept = is_narrow ? count.narrow(width) : count.wide(width),
             .scratch = 2 * (count.wide(width) + count.narrow(width))});
}

}  // namespace

bool keeps_input(const Weight& weight) {
  return std::ranges::any_of(weight.parameters(), &at::Tensor::requires_grad);
}

double bytes_of_cast(const Weight& weight, const ActivationCount& count) {
  const at::Tensor values = matrix_of(weight);
  const at::ScalarType type = count.settings().type_of(values);
  // The CPU's kernels widen bf16 as they read it.
  const bool is_read_as_it_is = type == ops::scalar_type_of(count.settings().precision) ||
                                !c10::isFloatingType(type) ||
                                (!count.settings().is_on_gpu && type == at::kBFloat16);
  return is_read_as_it_is
             ? 0
             : static_cast<double>(count.share(values.numel())) * count.element_bytes();
}

bool Embeddings::count_activations(ActivationCount& count) const {
  ActivationCount::Operation lookup{.scratch = count.wide(width())};
  for (const std::shared_ptr<Embedding>& table : {words_, positions_, token_types_}) {
    if (table) {
      std::ranges::copy(table->weight().parameters(), std::back_inserter(lookup.parameters));
    }
  }
  count.add(std::move(lookup));
  if (norm_) count.add({.kept = count.wide(width()), .scratch = 3 * count.wide(width())});
  return true;
}

bool Patches::count_activations(ActivationCount& count) const {
  count.add({.kept = projection_.requires_grad() ? count.narrow(projection_.numel() / width()) : 0,
             .scratch = 2 * count.wide(width()),
             .parameters = {projection_, positions_}});
  return true;
}

bool Attention::count_activations(ActivationCount& count) const {
  count_inputs(projections_, count);
  const std::int64_t queries = count.share(heads_.queries * head_width_);
  const std::int64_t all = count.share(heads_.total() * head_width_);
  const double qkv = count.narrow(all);
  if (query_norm_ || key_norm_) count.add({.kept = qkv, .scratch = 2 * qkv});

  const double stream = count.wide(output_->out_features());
  if (!count.settings().is_on_gpu) {
    count.add({.kept = qkv, .scratch = qkv + count.narrow(queries) + stream});
    return true;
  }
  // A GPU attends over whole sequences, whatever they share.
  const ActivationCount whole = count.expanded();
  const double whole_qkv = whole.narrow(all);
  if (count.is_mixed() && slopes_.empty()) {
    // Flash attention saves its result, which the next matmul may save too.
    const bool is_saved_anyway = keeps_input(output_->weight()) && whole.rows() == count.rows();
    count.add({.kept = whole_qkv + (is_saved_anyway ? 0 : whole.narrow(queries)),
               .scratch = (2 * whole_qkv) + whole.narrow(2 * queries) + stream});
  } else {
    // LibTorch's attention takes padded copies, with a key and a value for each query.
    const auto padded = static_cast<double>(whole.sequences() * whole.longest());
    const double each = padded * static_cast<double>(queries) * count.element_bytes();
    const bool has_full_bias = !slopes_.empty() || options_.window;
    const double bias = padded * static_cast<double>(whole.longest()) * count.element_bytes() *
                        static_cast<double>(slopes_.empty() ? 1 : count.share(heads_.queries));
    const double copies = padded * static_cast<double>(all) * count.element_bytes();
    const double repeated = heads_.keys < heads_.queries ? 2 * each : 0;
    count.add({.kept = qkv + copies + repeated + each + (has_full_bias ? bias : 0),
               .scratch = (5 * each) + stream});
  }
  return true;
}

bool Mlp::count_activations(ActivationCount& count) const {
  count_inputs(inputs_, count);
  const std::int64_t inner = count.share(options_.inner_width);
  const double product = count.narrow(inner_parts() * inner);
  count.add({.kept = product,
             .scratch = product + count.narrow(inner) + count.wide(output_->out_features())});
  return true;
}

bool Block::count_activations(std::optional<std::int64_t> wanted, ActivationCount& count) const {
  const std::int64_t width = mixer_->output().out_features();
  const bool is_recomputed = scope_.recomputation().blocks || count.settings().recomputes;
  ActivationCount part = count.part();
  ActivationCount& own = is_recomputed ? part : count;
  const auto count_end = [&](const Half& half, const Linear& output, bool remakes_input) {
    ActivationCount::Operation matmul = matmul_of({&output.weight()}, SplitSide::Inputs, own);
    if (remakes_input && keeps_input(output.weight())) {
      const double input = own.narrow(own.share(output.in_features()));
      matmul.kept -= input;
      matmul.scratch += input;
    }
    own.add(std::move(matmul));
    for (const auto& norm : {half.residual.output_norm, half.residual.sum_norm, half.next_norm}) {
      count_norm(norm.get(), width, own);
    }
  };

  count_norm(first_.residual.input_norm.get(), width, own);
  if (!mixer_->count_activations(own)) return false;
  if (wanted) own.keep_only(*wanted);
  count_end(first_, mixer_->output(), false);
  count_norm(second_.residual.input_norm.get(), width, own);
  if (!feed_forward_->count_activations(own)) return false;
  count_end(second_, feed_forward_->output(), scope_.recomputation().activation);
  if (is_recomputed) count.add_recomputed(part, count.wide(width));
  return true;
}

bool Transformer::count_activations(const Batch& batch, std::optional<std::int64_t> wanted,
                                    ActivationCount& count) const {
  count.set_sequences(stem_->offsets(batch));
  if (!stem_->count_activations(count)) return false;
  for (const Block& block : blocks_) {
    if (!block.count_activations(&block == &blocks_.back() ? wanted : std::nullopt, count)) {
      return false;
    }
  }
  if (wanted) count.keep_only(*wanted);
  count_norm(final_norm_.get(), width(), count);
  return true;
}

}  // namespace tactus::nn
