#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "tactus/core/maps.h"
#include "tactus/data/dataset.h"
#include "tactus/data/tokenizer.h"

namespace tactus {

struct Prediction {
  std::string text;     ///< for people
  nlohmann::json json;  ///< for programs
};

/// Implemented by a Model that `tactus predict` can put text to.
class TextPredictor {
 public:
  virtual ~TextPredictor() = default;

  /// The tokens of one input, without start and separator. InputError if it cannot be predicted.
  virtual std::vector<TokenId> encode_input(const std::string& text) const = 0;
  /// One result for each sample, with its `top` likeliest answers.
  virtual std::vector<Prediction> interpret(const Batch& batch, const TensorMap& predictions,
                                            std::int64_t top) const = 0;

  struct Example {
    std::vector<TokenId> input;
    std::string answer;
  };
  /// A few inputs made from held-out data, to show what the model has learnt.
  virtual std::vector<Example> examples(const Dataset& held_out) const = 0;
};

}  // namespace tactus
