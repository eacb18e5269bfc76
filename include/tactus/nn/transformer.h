#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "tactus/nn/backbone.h"
#include "tactus/nn/block.h"
#include "tactus/nn/embeddings.h"

namespace tactus::nn {

class BlockGraphs;

/// A Backbone of a stem, blocks and perhaps a last norm, on batches without padding. Its last
/// block computes only the wanted rows, and `run.cuda_graphs` replays its blocks.
class Transformer final : public Backbone {
 public:
  explicit Transformer(std::unique_ptr<Stem> stem);
  /// With Embeddings for a stem.
  Transformer(const Scope& scope, const Vocabulary& vocabulary, std::int64_t width,
              const EmbeddingOptions& options);

  void add_block(const Scope& scope, const BlockOptions& options);
  void assemble_block(const Scope& scope, BlockParts parts);
  void add_final_norm(std::shared_ptr<Norm> norm) { final_norm_ = std::move(norm); }
  void add_final_norm(const Scope& scope, const std::string& path, const NormOptions& options = {});

  at::Tensor forward(const Batch& batch, const at::Tensor& wanted,
                     Observer observer) const override;
  bool can_share_prefixes() const override;
  at::Tensor forward_shared(const Batch& batch,
                            const std::shared_ptr<const ops::SharedPrefixes>& prefixes,
                            const at::Tensor& wanted, const Observer& observer) const override;
  at::Tensor extend(const Batch& batch, KeyValueCache& cache) const override;
  std::vector<std::int64_t> offsets(const Batch& batch) const override {
    return stem_->offsets(batch);
  }
  std::int64_t width() const override { return stem_->width(); }
  const Embedding& word_embeddings() const override { return stem_->words(); }
  bool has_token_types() const override { return stem_->has_token_types(); }
  double products(const Batch& batch) const override;
  bool count_activations(const Batch& batch, std::optional<std::int64_t> wanted,
                         detail::ActivationCount& count) const override;
  bool recompute_blocks() override;
  void use_alibi() override;
  bool add_gates(bool begin_open) override;
  void check_split(std::int64_t processes) const override;
  void split(const TensorGroup& group) override;
  std::vector<const torch::nn::Module*> blocks() const override;
  void expect_collectives() override { has_collectives_ = true; }

 private:
  at::Tensor run_blocks(const at::Tensor& x, Pass& pass, const at::Tensor& wanted) const;

  std::unique_ptr<Stem> stem_;
  std::deque<Block> blocks_;
  std::shared_ptr<Norm> final_norm_;

  std::shared_ptr<BlockGraphs> graphs_;
  bool has_collectives_ = false;
};

}  // namespace tactus::nn
