#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tactus/config/value.h"
#include "tactus/core/maps.h"
#include "tactus/core/model_description.h"
#include "tactus/readers/row_spec.h"

namespace tactus::detail {

/// How a model's training data was read and cut, so that new rows can be treated alike.
struct TrainedInput {
  /// The type of dataset. It is empty if that is not known.
  std::string type;
  std::optional<std::int64_t> max_length;
  std::vector<Column> columns;
  std::vector<Column> labels;
  std::optional<bool> header;
  std::optional<char> delimiter;
  /// False if its tokenizer gives both texts of a pair the type 0.
  bool has_token_types = true;
  /// The training data's keys such as `layout`, `too_long` and `system_prompt`, if it had them.
  std::map<std::string, std::string> choices;
  std::optional<std::int64_t> stride;
  ChatColumns chat;

  static TrainedInput of_recipe(const Value& recipe);
  /// What record_trained_input() wrote, or else only the length that the tokenizer states.
  static TrainedInput of_model(const ModelDescription& model);
};

/// Puts it in a model folder's tokenizer_config.json, where `model_max_length` also tells
/// transformers where to truncate. That is never more than config.json has positions.
void record_trained_input(const TrainedInput& input, FileMap& files);

}  // namespace tactus::detail
