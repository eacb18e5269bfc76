#pragma once

#include <string>

#include "tactus/nn/attention.h"
#include "tactus/nn/mlp.h"

namespace tactus::nn {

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

/// A transformer layer. It shows its result under its scope's name, and the steps to that under
/// the same with ".attention" and ".intermediate".
class Block {
 public:
  Block(const Scope& scope, std::int64_t width, const BlockOptions& options);
  // What is recomputed points back to it.
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;

  /// With `wanted`, which holds positions on the host, it computes only those rows.
  ops::Forked forward(const ops::Forked& x, Pass& pass, const at::Tensor& wanted = {}) const;

  /// Lets its last sum be fused with the first norm of the block that takes its result.
  void precede(const Block& next);

  Attention& attention() { return attention_; }
  const Attention& attention() const { return attention_; }
  Mlp& mlp() { return mlp_; }
  const torch::nn::Module& module() const { return scope_.module(); }
  /// Whether a CUDA graph can replay it.
  bool is_capturable() const;
  /// The multiplications of a forward pass over one sequence.
  double products(std::int64_t length) const {
    return attention_.products(length) + (static_cast<double>(length) * mlp_.products());
  }

 private:
  /// What surrounds the attention or the MLP.
  struct Residual {
    std::shared_ptr<Norm> norm;
    /// Its mode decides the dropout.
    Scope scope;
    double dropout;
    /// In a pre-norm model, the norm of what comes next, if that is known.
    std::shared_ptr<Norm> next_norm;
  };

  ops::Forked compute(const ops::Forked& x, Pass& pass, const at::Tensor& wanted) const;
  at::Tensor input_of(const Residual& half, const ops::Forked& x) const;
  ops::Forked add(const Residual& half, const Linear& output, const at::Tensor& x,
                  const at::Tensor& stream, Pass& pass) const;

  Scope scope_;
  bool is_pre_norm_;
  Attention attention_;
  Residual around_attention_;
  Mlp mlp_;
  Residual around_mlp_;
  std::string attention_name_, intermediate_name_;
};

}  // namespace tactus::nn
