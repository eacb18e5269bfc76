#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "tactus/core/maps.h"
#include "tactus/data/dataset.h"
#include "tactus/data/sample.h"

namespace tactus {

/// What `predict` prints for one row.
struct Prediction {
  std::string text;     ///< for people
  nlohmann::json json;  ///< for programs: an object
};

/// Implemented by a Model that `tactus predict` can put text to. Its predictions() have "logits" or
/// "embeddings": a row for each sample, or for each of the tokens at "positions".
class TextPredictor {
 public:
  /// One text or two. Each is a string, a list of words or a list of token ids.
  using Texts = std::vector<nlohmann::json>;

  /// The texts of one row, and the samples that they make.
  struct Input {
    Texts texts;
    /// Several if the text had to be split.
    std::vector<Sample> samples;
    bool is_truncated = false;
  };

  /// An input together with its right answer.
  struct Example {
    Input input;
    std::string answer;
  };

  virtual ~TextPredictor() = default;

  /// `max_length` is that of the training data, if it is known. Throws an InputError for texts
  /// that cannot be predicted.
  virtual Input encode_input(const Texts& texts, std::optional<std::int64_t> max_length) const = 0;
  /// The same for a whole chat, given as the JSON of a record of chat data. By default it refuses.
  virtual Input encode_chat(const std::string& record,
                            std::optional<std::int64_t> max_length) const;
  /// `rows` are those of the input's samples. `top` is how many answers to show.
  virtual Prediction interpret(const Input& input, const at::Tensor& rows,
                               std::int64_t top) const = 0;
  /// A few inputs made from held-out data, to show what the model has learnt.
  virtual std::vector<Example> examples(const Dataset& /*held_out*/) const { return {}; }
};

namespace detail {

/// Each sample's rows of a TextPredictor's predictions, in fp32.
std::vector<at::Tensor> answers_by_sample(const Batch& batch, const TensorMap& predictions);

}  // namespace detail
}  // namespace tactus
