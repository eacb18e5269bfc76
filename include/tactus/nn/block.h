#pragma once

#include <memory>
#include <optional>
#include <string>

#include "tactus/nn/attention.h"
#include "tactus/nn/mlp.h"

namespace tactus::nn {

/// The usual block, of an Attention, an Mlp and two norms.
struct BlockOptions {
  AttentionOptions attention;
  MlpOptions mlp;
  /// Each half normalizes its input. Otherwise each normalizes its sum with the residual stream.
  bool is_pre_norm = false;
  NormOptions norm;
  /// In a pre-norm block, an empty path leaves that norm out.
  std::string attention_norm = "attention_norm";
  std::string mlp_norm = "mlp_norm";
  /// On what each half adds to the residual stream.
  double attention_output_dropout = 0;
  double mlp_output_dropout = 0;
};

/// What surrounds a mixer or a feed-forward f, which turns the stream x into
/// sum_norm(x + dropout(output_norm(f(input_norm(x))))). Each norm may be null.
struct Residual {
  std::shared_ptr<Norm> input_norm;
  std::shared_ptr<Norm> output_norm;
  std::shared_ptr<Norm> sum_norm;
  double dropout = 0;
  /// The module whose mode decides the dropout, if it is not the block's.
  const torch::nn::Module* dropout_module = nullptr;
};

/// What a Block is assembled from.
struct BlockParts {
  std::unique_ptr<Mixer> mixer;
  Residual around_mixer;
  std::unique_ptr<FeedForward> feed_forward;
  Residual around_feed_forward;
};

/// Registers the parts of the usual block.
BlockParts block_parts(const Scope& scope, std::int64_t width, const BlockOptions& options);

/// A transformer layer. It shows its result under its scope's name, and the steps to that under
/// the same with ".attention" and ".intermediate".
class Block {
 public:
  /// The parts must have registered their parameters under `scope`.
  Block(const Scope& scope, BlockParts parts);
  // What is recomputed points back to it.
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;

  /// With `wanted`, which holds positions on the host, it computes only those rows.
  ops::Forked forward(const ops::Forked& x, Pass& pass, const at::Tensor& wanted = {}) const;

  /// Lets its last sum be fused with the first norm of `next`, which must then take its results.
  void precede(Block& next);
  /// From now on as with Recomputation::blocks, and so it takes its first norm back from the block
  /// that precedes it, which may be null. Returns false if it was so already.
  bool recompute(Block* previous);
  /// Whether its parts can, and it draws no dropout itself.
  bool can_share_prefixes() const;
  /// For Model::count_activations().
  bool count_activations(std::optional<std::int64_t> wanted, detail::ActivationCount& count) const;

  Mixer& mixer() { return *mixer_; }
  FeedForward& feed_forward() { return *feed_forward_; }
  void check_split(std::int64_t processes) const;
  const torch::nn::Module& module() const { return scope_.module(); }
  /// As the mixer's, if a CUDA graph can replay the rest too.
  std::optional<std::int64_t> capturable_head_width() const;
  /// The multiplications of a forward pass over one sequence.
  double products(std::int64_t length) const {
    return mixer_->products(length) + (static_cast<double>(length) * feed_forward_->products());
  }

 private:
  struct Half {
    /// Takes over the input norm of `next`, where that can be fused with its own sum.
    void precede(Half& next);
    at::Tensor input(const ops::Forked& x) const;
    /// The stream, with the `output` of x added.
    ops::Forked add(const Linear& output, const at::Tensor& x, const at::Tensor& stream,
                    Pass& pass) const;

    Residual residual;
    std::shared_ptr<Norm> next_norm;
  };

  ops::Forked compute(const ops::Forked& x, Pass& pass, const at::Tensor& wanted) const;

  Scope scope_;
  std::unique_ptr<Mixer> mixer_;
  std::unique_ptr<FeedForward> feed_forward_;
  Half first_, second_;
  std::string attention_name_, intermediate_name_;
};

}  // namespace tactus::nn
