#pragma once

#include <optional>
#include <span>
#include <string>

#include "tactus/nn/backbone.h"
#include "tactus/nn/projection.h"

// What the tasks put on a backbone. A family describes its heads, and the tasks build them.
namespace tactus::tasks {

/// The layers of a head that predicts tokens.
struct LanguageHeadOptions {
  nn::ProjectionOptions transform = {.dense = "lm_head.dense", .norm_path = "lm_head.norm"};
  /// What checkpoints call the decoder, also where its weight is the word embeddings.
  std::string decoder = "decoder";
  /// An empty path leaves the decoder's bias out.
  std::string bias = "decoder.bias";
};

/// Which of a sample's tokens make its vector.
enum class Pooling : std::uint8_t { First, Mean, Last };

/// The layers of a head that classifies sequences or tokens.
struct ClassifierHeadOptions {
  /// How a sample's tokens become one vector. A head for tokens does not use it.
  Pooling pooling = Pooling::Mean;
  nn::ProjectionOptions projection;
  /// Before the last layer, and with `drops_input` before the projection too.
  double dropout = 0;
  bool drops_input = false;
  /// The key of config.json that sets another dropout, if there is one.
  std::string dropout_key = "classifier_dropout";
  std::string output = "classifier";
  bool has_bias = true;
  /// Of the last layer's new weights, if it is not the family's.
  std::optional<double> deviation;
};

/// The layers and names of a family's head for each kind of task.
struct Heads {
  LanguageHeadOptions language;
  ClassifierHeadOptions sequence;
  ClassifierHeadOptions token;
  ClassifierHeadOptions answer_span = {.dropout_key = "", .output = "qa_outputs"};
  std::optional<ClassifierHeadOptions> next_sentence;
};

/// What a language model has after its backbone: a transform, and a decoder that scores each word.
class LanguageHead {
 public:
  /// A decoder that is tied has the Weight of `words`, which must outlive it.
  LanguageHead(const nn::Scope& model, const nn::Embedding& words,
               const LanguageHeadOptions& options, bool is_tied = true);

  /// What the decoder takes.
  at::Tensor features(const at::Tensor& hidden) const { return transform_.forward(hidden); }
  /// [rows, words].
  at::Tensor logits(const at::Tensor& features) const { return decoder_->logits(features, bias_); }
  /// The loss of those logits, as ops::linear_cross_entropy() has it.
  ops::CrossEntropy cross_entropy(const at::Tensor& features, const at::Tensor& targets,
                                  double smoothing = 0, const at::Tensor& row_weights = {}) const {
    return decoder_->cross_entropy(features, bias_, targets, smoothing, row_weights);
  }
  /// Their log-softmax at the targets, as ops::linear_log_probs() has it. With `words`, the softmax
  /// is over only the first so many.
  ops::LogProbs log_probs(const at::Tensor& features, const at::Tensor& targets,
                          const ops::LogProbOptions& options = {},
                          std::optional<std::int64_t> words = {}) const;
  /// [rows]: how far those logits are from a teacher's, whose features are given too. Neither
  /// model's logits ever exist whole.
  at::Tensor divergence(const at::Tensor& features, const LanguageHead& teacher,
                        const at::Tensor& teacher_features, double temperature) const;
  /// The multiplications of a forward pass, for each row.
  double products() const;
  /// Of features() and the loss.
  void count_activations(detail::ActivationCount& count) const;
  /// Of features() and log_probs().
  void count_log_probs(detail::ActivationCount& count) const;

 private:
  void count_features(detail::ActivationCount& count) const;

  nn::Projection transform_;
  at::Tensor bias_;
  const nn::Weight* decoder_;
};

/// A projection, dropout, and a Linear with one output for each class.
class ClassifierHead {
 public:
  ClassifierHead(const nn::Scope& model, std::int64_t width, std::int64_t outputs,
                 const ClassifierHeadOptions& options);

  /// The logits, in fp32. Each row has a key for its dropout.
  at::Tensor forward(const at::Tensor& rows, std::span<const RandomKey> keys) const;
  const ClassifierHeadOptions& options() const { return options_; }

 private:
  ClassifierHeadOptions options_;
  nn::Projection projection_;
  std::shared_ptr<nn::Linear> output_;
};

/// Where each sample begins, on the host.
at::Tensor first_positions(const Batch& batch);
/// Where each ends, also on the host. As in transformers, a `padding` token at the end is skipped.
at::Tensor last_positions(const Batch& batch, std::optional<std::int64_t> padding = {});
/// One for each sample.
std::vector<RandomKey> head_keys(const Batch& batch);

}  // namespace tactus::tasks
