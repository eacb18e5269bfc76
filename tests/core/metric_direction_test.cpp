#include "core/metric_direction.h"

#include "support/workspace.h"

namespace tactus::test {

TEST_CASE("a metric's name says which way is better") {
  for (const char* name : {"loss", "train_loss", "val/Loss", "word_error_rate", "perplexity",
                           "bits_per_byte", "mse", "mae", "val_rmse", "mse/price", "mae/recall"}) {
    CAPTURE(name);
    CHECK(detail::lower_is_better(name));
  }
  for (const char* name : {"accuracy", "macro_f1", "auroc", "entity_recall", "exact_match", "mrr",
                           "ndcg", "recall_at_1", "f1/positive", "f1/error", "precision/hair loss",
                           "entity_f1/MAE", "maestro_score", "themselves"}) {
    CAPTURE(name);
    CHECK_FALSE(detail::lower_is_better(name));
  }
}

}  // namespace tactus::test
