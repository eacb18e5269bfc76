#pragma once

#include <memory>
#include <vector>

#include "tactus/bert/layers.h"
#include "tactus/data/batch.h"

namespace tactus::bert {

class Embeddings;
class EncoderLayer;

/// Hugging Face's BertModel without its pooler, on batches without padding.
class Encoder : public torch::nn::Module {
 public:
  Encoder(const Config& config, std::int64_t vocab_size, std::int64_t pad_id);

  /// [tokens, hidden], from the batch's "input_ids".
  at::Tensor forward(const Batch& batch) const;
  const at::Tensor& word_embeddings() const;

 private:
  std::shared_ptr<Embeddings> embeddings_;
  std::vector<std::shared_ptr<EncoderLayer>> layers_;
};

}  // namespace tactus::bert
