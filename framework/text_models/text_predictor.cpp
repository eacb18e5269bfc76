#include "tactus/train/text_predictor.h"

#include <ATen/ops/searchsorted.h>
#include <ATen/ops/tensor.h>

#include "tactus/core/errors.h"
#include "tactus/data/batch.h"

namespace tactus {

TextPredictor::Input TextPredictor::encode_chat(const std::string& /*record*/,
                                                std::optional<std::int64_t> /*max_length*/) const {
  throw InputError("the model takes texts, and no chats");
}

std::vector<at::Tensor> detail::answers_by_sample(const Batch& batch,
                                                  const TensorMap& predictions) {
  const at::Tensor rows =
      predictions.at(predictions.contains("embeddings") ? "embeddings" : "logits")
          .to(at::kCPU, at::kFloat);
  if (!predictions.contains("positions")) return rows.split(1);
  const at::Tensor starts =
      at::searchsorted(predictions.at("positions").cpu(), at::tensor(batch.offsets));
  return rows.tensor_split(starts.slice(0, 1, -1));
}

}  // namespace tactus
