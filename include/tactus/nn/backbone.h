#pragma once

#include "tactus/core/errors.h"
#include "tactus/nn/layers.h"
#include "tactus/nn/pass.h"

#include <memory>
#include <optional>
#include <vector>

namespace tactus::nn {

/// The part of a model that is the same for every task: it turns a batch into a vector for each
/// token. Its parameters are registered in the model.
class Backbone {
 public:
  virtual ~Backbone() = default;

  /// [tokens, width]. If `wanted` is defined it holds positions, on the host, and the result has
  /// only those rows.
  virtual at::Tensor forward(const Batch& batch, const at::Tensor& wanted,
                             Observer observer) const = 0;
  /// Whether forward_shared() would now give what forward() does. Each token's vector must depend
  /// on nothing but the ids up to it, so there must be no dropout.
  virtual bool can_share_prefixes() const { return false; }
  /// As forward(), for a batch whose "input_ids" are the rows of `prefixes`.
  virtual at::Tensor forward_shared(const Batch& /*batch*/,
                                    const std::shared_ptr<const ops::SharedPrefixes>& /*prefixes*/,
                                    const at::Tensor& /*wanted*/,
                                    const Observer& /*observer*/) const {
    throw Error("the model's backbone cannot share prefixes");
  }
  /// [samples, width]: the vector of each sample's last token. The samples continue the sequences
  /// in the cache, and are added to it.
  virtual at::Tensor extend(const Batch& /*batch*/, KeyValueCache& /*cache*/) const {
    throw InputError("the model's backbone cannot generate text");
  }
  /// Where each sample's tokens begin, as in Batch::offsets.
  virtual std::vector<std::int64_t> offsets(const Batch& batch) const { return batch.offsets; }
  virtual std::int64_t width() const { return word_embeddings().width(); }
  /// A language model's decoder may be tied to these. A backbone of text must have them.
  virtual const Embedding& word_embeddings() const {
    throw InputError("the model has no word embeddings");
  }

  /// Whether it tells the two texts of a pair apart by their "token_type_ids".
  virtual bool has_token_types() const { return false; }
  /// The multiplications in the matmuls of a forward pass, or 0 if it does not count them.
  virtual double products(const Batch& /*batch*/) const { return 0; }
  /// For Model::count_activations(), where forward() is asked for so many rows, or else for all.
  virtual bool count_activations(const Batch& /*batch*/, std::optional<std::int64_t> /*wanted*/,
                                 detail::ActivationCount& /*count*/) const {
    return false;
  }
  /// From now on as with Recomputation::blocks. Returns false if that changes nothing.
  virtual bool recompute_blocks() { return false; }

  /// For the algorithms of these names.
  virtual void use_alibi() { throw InputError("the model's backbone cannot use ALiBi"); }
  /// With `begin_open`, trained blocks go on computing what they did. Returns whether any block
  /// lacked a gate.
  virtual bool add_gates(bool /*begin_open*/) {
    throw InputError("the model's backbone cannot be gated");
  }

  /// Throws an InputError unless split() can divide it among so many processes.
  virtual void check_split(std::int64_t /*processes*/) const {
    throw InputError("the model's backbone cannot be split");
  }
  /// Divides the heads, the MLPs and the vocabulary.
  virtual void split(const TensorGroup& /*group*/) {}
  /// The modules whose Linears ZeRO's stage 3 can gather in turn: a pass runs each once, in this
  /// order. Without any, that stage is refused.
  virtual std::vector<const torch::nn::Module*> blocks() const { return {}; }
  /// It must then launch each operation itself, and replay no CUDA graph.
  virtual void expect_collectives() {}
};

}  // namespace tactus::nn
