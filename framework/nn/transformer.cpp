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

Transformer::Transformer(std::unique_ptr<Stem> stem)
    : stem_(std::move(stem)), graphs_(std::make_shared<ops::GraphCache>()) {}

Transformer::Transformer(const Scope& scope, const Vocabulary& vocabulary, std::int64_t width,
                         const EmbeddingOptions& options)
    : Transformer(std::make_unique<Embeddings>(scope, vocabulary, width, options)) {}

void Transformer::add_block(const Scope& scope, const BlockOptions& options) {
  assemble_block(scope, block_parts(scope, stem_->width(), options));
}

void Transformer::assemble_block(const Scope& scope, BlockParts parts) {
  Block& block = blocks_.emplace_back(scope, std::move(parts));
  if (blocks_.size() > 1) blocks_[blocks_.size() - 2].precede(block);
  note_for_graphs(block);
}

void Transformer::add_final_norm(const Scope& scope, const std::string& path,
                                 const NormOptions& options) {
  add_final_norm(scope.norm(path, stem_->width(), options));
}

void Transformer::note_for_graphs(const Block& block) {
  const std::int64_t width = block.capturable_head_width().value_or(0);
  is_capturable_ &= width > 0 && (head_width_ == 0 || head_width_ == width);
  head_width_ = width;
  std::ranges::copy(block.module().parameters(), std::back_inserter(block_parameters_));
  std::ranges::copy(block.module().modules(), std::back_inserter(block_modules_));
}

at::Tensor Transformer::forward(const Batch& batch, const at::Tensor& wanted,
                                Observer observer) const {
  Pass pass(batch, stem_->offsets(batch), std::move(observer));
  const at::Tensor embedded = stem_->forward(batch, pass);
  const at::Tensor all = blocks_.empty() ? embedded : replay_blocks(embedded, batch, pass);
  const at::Tensor hidden =
      all.defined() ? rows_at(all, wanted) : run_blocks(embedded, pass, wanted);
  return final_norm_ ? final_norm_->forward(hidden) : hidden;
}

at::Tensor Transformer::extend(const Batch& batch, KeyValueCache& cache) const {
  Pass pass(batch, cache);
  const at::Tensor lasts =
      batch.tokens() > batch.samples() ? at::tensor(batch.offsets).slice(0, 1) - 1 : at::Tensor();
  const at::Tensor hidden = run_blocks(stem_->forward(batch, pass), pass, lasts);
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

  const auto all_blocks = [this, of_stem = pass.dropouts_drawn()](
                              const at::Tensor& input, const ops::Sequences& sequences,
                              const ops::DropoutSites& dropouts) {
    Pass in_graph(sequences, dropouts, input.device());
    in_graph.skip_dropouts(of_stem);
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
  const ops::Sequences sequences(stem_->offsets(batch));
  for (const std::int64_t length : sequences.lengths()) {
    for (const Block& block : blocks_) total += block.products(length);
  }
  return total;
}

void Transformer::use_alibi() {
  for (Block& block : blocks_) block.mixer().use_alibi();
  stem_->drop_positions();
  is_capturable_ = false;
}

bool Transformer::add_gates(bool begin_open) {
  const std::size_t parameters_before = std::exchange(block_parameters_, {}).size();
  block_modules_.clear();
  for (Block& block : blocks_) {
    block.feed_forward().add_gate(begin_open);
    note_for_graphs(block);
  }
  return block_parameters_.size() > parameters_before;
}

void Transformer::check_split(std::int64_t processes) const {
  stem_->check_split(processes);
  for (const Block& block : blocks_) block.check_split(processes);
}

void Transformer::split(const TensorGroup& group) {
  stem_->split(group);
  for (Block& block : blocks_) {
    block.mixer().split(group);
    block.feed_forward().split(group);
  }
}

std::vector<const torch::nn::Module*> Transformer::blocks() const {
  std::vector<const torch::nn::Module*> modules;
  modules.reserve(blocks_.size());
  for (const Block& block : blocks_) modules.push_back(&block.module());
  return modules;
}

}  // namespace tactus::nn
