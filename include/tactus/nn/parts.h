#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "tactus/core/errors.h"
#include "tactus/nn/layers.h"
#include "tactus/nn/pass.h"

// What a Transformer is assembled from. A part registers its parameters through a Scope, and takes
// its dropout from the Pass, so that it computes the same when it is recomputed.
namespace tactus::nn {

/// What the parts of a Transformer have in common.
class Part {
 public:
  virtual ~Part() = default;

  /// Throws an InputError unless split() can divide it among so many processes.
  virtual void check_split(std::int64_t /*processes*/) const {
    throw InputError("the model has a part that cannot be split");
  }
  /// Leaves each process its share, for tensor parallelism.
  virtual void split(const TensorGroup& /*group*/) {}
  /// Whether, in its present mode, it can take a Pass that has prefixes(). It must look at no later
  /// token and draw no dropout.
  virtual bool can_share_prefixes() const { return false; }
  /// For Model::count_activations(). That of a mixer or a feed-forward ends before its output().
  virtual bool count_activations(detail::ActivationCount& /*count*/) const { return false; }
};

/// Turns a batch into sequences of vectors, which lie end to end. Each vector is called a token,
/// whether it stands for a word or for a patch of an image.
class Stem : public Part {
 public:
  /// Where each sample's tokens begin, as in Batch::offsets.
  virtual std::vector<std::int64_t> offsets(const Batch& batch) const { return batch.offsets; }
  /// [tokens, width].
  virtual at::Tensor forward(const Batch& batch, Pass& pass) const = 0;
  virtual std::int64_t width() const = 0;

  /// For the tasks on text.
  virtual const Embedding& words() const { throw InputError("the model has no word embeddings"); }
  virtual bool has_token_types() const { return false; }
  /// For ALiBi, which takes their place.
  virtual void drop_positions() { throw InputError("the model's stem cannot use ALiBi"); }
};

/// The half of a block in which the tokens of a sequence see each other. It has two steps, so that
/// a block can drop tokens between them and fuse the second with what follows.
class Mixer : public Part {
 public:
  /// For each token, the input of output(). While the model generates, the tokens continue
  /// sequences of which it keeps what it needs in `pass.cache()`.
  virtual at::Tensor attend(const at::Tensor& x, Pass& pass) const = 0;
  virtual const Linear& output() const = 0;

  /// The multiplications of a forward pass over one sequence, or 0 if it does not count them.
  virtual double products(std::int64_t /*length*/) const { return 0; }
  virtual void use_alibi() { throw InputError("the model has a mixer that cannot use ALiBi"); }
  /// The width of its heads if it needs nothing but flash attention, which a CUDA graph can replay.
  virtual std::optional<std::int64_t> capturable_head_width() const { return {}; }
};

/// The half of a block that takes each token by itself. It has two steps too.
class FeedForward : public Part {
 public:
  /// Multiplies, and returns the cheap rest of the way to the input of output(). That may be called
  /// again in place of keeping its result, so each call must make a new tensor.
  virtual std::function<at::Tensor()> widen(const at::Tensor& x, Pass& pass) const = 0;
  virtual const Linear& output() const = 0;

  /// The multiplications of a forward pass for each token, or 0 if it does not count them.
  virtual double products() const { return 0; }
  /// Gates it, unless it is gated already. With `begins_open` it goes on computing what it did.
  virtual void add_gate(bool /*begins_open*/) {
    throw InputError("the model has a feed-forward that cannot be gated");
  }
  /// Whether a CUDA graph can replay it.
  virtual bool is_capturable() const { return false; }
};

}  // namespace tactus::nn
