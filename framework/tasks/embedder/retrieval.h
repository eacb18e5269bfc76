#pragma once

#include "tactus/pretrained/sentence_transformers.h"
#include "tasks/common/kept_numbers.h"

namespace tactus::tasks {

/// Has each query search all matches and negatives of the evaluation, as
/// sentence-transformers' InformationRetrievalEvaluator does. Texts of the same tokens are one, so
/// a query may have several matches. The loss too is over all those, and not by batch.
class Retrieval final : public KeptNumbers {
 public:
  /// `scale` is the loss's, which goes by cosines whatever `similarity` the ranking has.
  Retrieval(const std::vector<std::int64_t>& top_k, double scale, detail::Similarity similarity);

  void update(const Batch& batch, const TensorMap& outputs) override;
  std::vector<std::string> names() const override;
  MetricReport report() const override;

 private:
  /// In ascending order.
  std::vector<std::int64_t> top_k_;
  double scale_;
  detail::Similarity similarity_;
};

}  // namespace tactus::tasks
