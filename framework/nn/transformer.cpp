#include "tactus/nn/transformer.h"

#include <algorithm>
#include <iterator>

#include "ops/gpu.h"
#include "ops/graphs.h"

namespace tactus::nn {
namespace {

at::Tensor rows_at(const at::Tensor& all, const at::Tensor& wanted) {
  return wanted.defined() ? all.index_select(0, ops::upload(wanted, all.device())) : all;
}

}  // namespace

Transformer::Transformer(const Scope& scope, const Vocabulary& vocabulary, std::int64_t width,
                         const EmbeddingOptions& options)
    : embeddings_(scope, vocabulary, width, options),
      graphs_(std::make_shared<ops::GraphCache>()) {}

void Transformer::add_block(const Scope& scope, const BlockOptions& options) {
  Block& block = blocks_.emplace_back(scope, word_embeddings().width(), options);
  if (blocks_.size() > 1) blocks_[blocks_.size() - 2].precede(block);
  note_for_graphs(block);
}

void Transformer::add_final_norm(const Scope& scope, const std::string& path,
                                 const NormOptions& options) {
  final_norm_ = scope.norm(path, word_embeddings().width(), options);
}

void Transformer::note_for_graphs(Block& block) {
  const std::int64_t width = block.attention().head_width();
  is_capturable_ &= block.is_capturable() && (head_width_ == 0 || head_width_ == width);
  head_width_ = width;
  std::ranges::copy(block.module().parameters(), std::back_inserter(block_parameters_));
  std::ranges::copy(block.module().modules(), std::back_inserter(block_modules_));
}

at::Tensor Transformer::forward(const Batch& batch, const at::Tensor& wanted,
                                Observer observer) const {
  Pass pass(batch, std::move(observer));
  const at::Tensor embedded = embeddings_.forward(batch, pass);
  const at::Tensor all = blocks_.empty() ? embedded : replay_blocks(embedded, batch, pass);
  const at::Tensor hidden =
      all.defined() ? rows_at(all, wanted) : run_blocks(embedded, pass, wanted);
  return final_norm_ ? final_norm_->forward(hidden) : hidden;
}

at::Tensor Transformer::extend(const Batch& batch, KeyValueCache& cache) const {
  Pass pass(batch, cache);
  const at::Tensor lasts =
      batch.tokens() > batch.samples() ? at::tensor(batch.offsets).slice(0, 1) - 1 : at::Tensor();
  const at::Tensor hidden = run_blocks(embeddings_.forward(batch, pass), pass, lasts);
  return final_norm_ ? final_norm_->forward(hidden) : hidden;
}

at::Tensor Transformer::run_blocks(const at::Tensor& x, Pass& pass,
                                   const at::Tensor& wanted) const {
  ops::Forked hidden{x, x};
  for (const Block& block : blocks_) {
    hidden = block.forward(hidden, pass, &block == &blocks_.back() ? wanted : at::Tensor());
  }
  return hidden.stream;
}

at::Tensor Transformer::replay_blocks(const at::Tensor& x, const Batch& batch,
                                      const Pass& pass) const {
  if (!is_capturable_ || pass.is_observed() || !ops::GraphCache::applies(x, head_width_)) return {};
  std::vector<std::int64_t> modes;
  modes.reserve(block_modules_.size());
  for (const auto& module : block_modules_) modes.push_back(module->is_training() ? 1 : 0);

  const auto all_blocks = [this](const at::Tensor& input, const ops::Sequences& sequences,
                                 const ops::DropoutSites& dropouts) {
    Pass in_graph(sequences, dropouts, input.device());
    in_graph.skip_dropouts(1);  // the embeddings'
    return run_blocks(input, in_graph, {});
  };
  return graphs_->run({.layers = all_blocks,
                       .x = x,
                       .sequences = pass.sequences(),
                       .dropouts = pass.dropouts(),
                       .parameters = block_parameters_,
                       .variant = std::move(modes),
                       .seed = batch.key(0)[kGraphStream].bits()});
}

double Transformer::products(const Batch& batch) const {
  double total = 0;
  for (std::size_t i = 1; i < batch.offsets.size(); ++i) {
    for (const Block& block : blocks_) {
      total += block.products(batch.offsets[i] - batch.offsets[i - 1]);
    }
  }
  return total;
}

void Transformer::use_alibi() {
  for (Block& block : blocks_) block.attention().use_alibi();
  embeddings_.drop_positions();
  is_capturable_ = false;
}

bool Transformer::add_gates(bool begin_open) {
  const std::size_t parameters_before = std::exchange(block_parameters_, {}).size();
  block_modules_.clear();
  for (Block& block : blocks_) {
    block.mlp().add_gate(begin_open);
    note_for_graphs(block);
  }
  return block_parameters_.size() > parameters_before;
}

void Transformer::check_split(std::int64_t processes) const {
  for (const Block& block : blocks_) block.attention().check_split(processes);
}

void Transformer::split(const TensorGroup& group) {
  embeddings_.words().split(group);
  for (Block& block : blocks_) {
    block.attention().split(group);
    block.mlp().split(group);
  }
}

std::vector<const torch::nn::Module*> Transformer::blocks() const {
  std::vector<const torch::nn::Module*> modules;
  modules.reserve(blocks_.size());
  for (const Block& block : blocks_) modules.push_back(&block.module());
  return modules;
}

}  // namespace tactus::nn
