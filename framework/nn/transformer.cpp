#include "tactus/nn/transformer.h"

#include "nn/block_graphs.h"
#include "ops/gpu.h"

namespace tactus::nn {
namespace {

at::Tensor rows_at(const at::Tensor& all, const at::Tensor& wanted) {
  return wanted.defined() ? all.index_select(0, ops::upload(wanted, all.device())) : all;
}

}  // namespace

Transformer::Transformer(std::unique_ptr<Stem> stem)
    : stem_(std::move(stem)), graphs_(std::make_shared<BlockGraphs>()) {}

Transformer::Transformer(const Scope& scope, const Vocabulary& vocabulary, std::int64_t width,
                         const EmbeddingOptions& options)
    : Transformer(std::make_unique<Embeddings>(scope, vocabulary, width, options)) {}

void Transformer::add_block(const Scope& scope, const BlockOptions& options) {
  assemble_block(scope, block_parts(scope, stem_->width(), options));
}

void Transformer::assemble_block(const Scope& scope, BlockParts parts) {
  Block& block = blocks_.emplace_back(scope, std::move(parts));
  if (blocks_.size() > 1) blocks_[blocks_.size() - 2].precede(block);
  graphs_->forget_modules();
}

void Transformer::add_final_norm(const Scope& scope, const std::string& path,
                                 const NormOptions& options) {
  add_final_norm(scope.norm(path, stem_->width(), options));
}

at::Tensor Transformer::forward(const Batch& batch, const at::Tensor& wanted,
                                Observer observer) const {
  Pass pass(batch, stem_->offsets(batch), std::move(observer));
  const at::Tensor embedded = stem_->forward(batch, pass);
  const auto on_all_rows = [this](const at::Tensor& x, Pass& own) {
    return run_blocks(x, own, {});
  };
  at::Tensor all = blocks_.empty() ? embedded : at::Tensor();
  if (!blocks_.empty() && !has_collectives_) {
    all = graphs_->replay(blocks_, on_all_rows, embedded, batch, pass);
  }
  const at::Tensor hidden =
      all.defined() ? rows_at(all, wanted) : run_blocks(embedded, pass, wanted);
  return final_norm_ ? final_norm_->forward(hidden) : hidden;
}

at::Tensor Transformer::forward_shared(const Batch& batch,
                                       const std::shared_ptr<const ops::SharedPrefixes>& prefixes,
                                       const at::Tensor& wanted, const Observer& observer) const {
  Pass pass(batch, prefixes, observer);
  const at::Tensor embedded = stem_->forward(batch, pass);
  const at::Tensor hidden =
      blocks_.empty() ? rows_at(embedded, wanted) : run_blocks(embedded, pass, wanted);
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
}

bool Transformer::add_gates(bool begin_open) {
  bool has_added = false;
  for (Block& block : blocks_) {
    const std::size_t before = block.module().parameters().size();
    block.feed_forward().add_gate(begin_open);
    has_added |= block.module().parameters().size() > before;
  }
  graphs_->forget_modules();
  return has_added;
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
