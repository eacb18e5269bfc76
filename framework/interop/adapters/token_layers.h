#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <string_view>
#include <vector>

// The layers that have a row for each token, by the names that transformers usually gives them. An
// adapter is merged without knowing its base's family.
namespace tactus::detail {

/// These take the name of any tensor of the layer, such as a factor of LoRA.
bool is_of_word_embeddings(std::string_view name);
bool is_of_output_layer(std::string_view name);
/// The weight of either layer, or the bias of the logits.
bool has_row_per_token(std::string_view name);

/// Cut to so many rows, or grown by rows that are the mean of the others, as transformers resizes
/// embeddings. It is lazy.
at::Tensor with_row_count(const at::Tensor& table, std::int64_t count);
/// With `rows` in the places `ids`. It is lazy.
at::Tensor with_rows_replaced(const at::Tensor& table, std::vector<std::int64_t> ids,
                              const at::Tensor& rows);

}  // namespace tactus::detail
