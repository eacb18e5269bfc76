#pragma once

#include "cli/input/row_likelihoods.h"
#include "cli/output/prediction_output.h"
#include "tactus/train/trainer.h"
#include "text/readers/rows.h"
#include "text/samples/trained_input.h"

namespace tactus::detail {

/// Puts rows to a model a few at a time, so that a file of any size takes little memory.
class RowPredictor {
 public:
  RowPredictor(Trainer& trainer, const TextPredictor& model, const PredictRequest& request,
               const TrainedInput& trained)
      : trainer_(trainer),
        model_(model),
        request_(request),
        trained_(trained),
        output_(request),
        likelihoods_(RowLikelihoods::of(trainer.state().model())) {}

  void add(Row row);
  /// Also gives the warnings about the rows.
  void finish();

 private:
  /// The rows of one kind.
  struct Tally {
    std::int64_t count = 0;
    std::string first;

    void add(const Row& row) {
      if (count++ == 0) first = row.place();
    }
  };

  void split_at_tab(Row& row) const;
  bool is_mostly_unknown(const TextPredictor::Input& input) const;
  TextPredictor::Input encode(Row& row);
  void flush();

  Trainer& trainer_;
  const TextPredictor& model_;
  const PredictRequest& request_;
  const TrainedInput& trained_;
  PredictionOutput output_;
  std::optional<RowLikelihoods> likelihoods_;
  std::vector<Row> rows_;
  std::vector<TextPredictor::Input> inputs_;
  std::int64_t count_ = 0;
  Tally truncated_, empty_, unknown_;
};

}  // namespace tactus::detail
