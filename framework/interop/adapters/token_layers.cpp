#include "interop/adapters/token_layers.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "core/strings.h"
#include "weights/lazy_tensor.h"

namespace tactus::detail {
namespace {

// The last step of the path of the layer that a tensor belongs to.
std::string layer_name_in(std::string_view name) {
  const std::vector<std::string> steps = split(name, '.');
  const auto own = std::ranges::find_if(steps, [](const std::string& step) {
    return matches_any({"weight", "bias", "lora_*", "token_adapter"}, step);
  });
  return own == steps.begin() ? "" : *std::prev(own);
}

}  // namespace

bool is_of_word_embeddings(std::string_view name) {
  return matches_any({"embed_tokens", "tok_embeddings", "word_embeddings", "wte"},
                     layer_name_in(name));
}

bool is_of_output_layer(std::string_view name) {
  return matches_any({"decoder", "lm_head", "predictions", "vocab_projector"}, layer_name_in(name));
}

bool has_row_per_token(std::string_view name) {
  return (is_of_word_embeddings(name) || is_of_output_layer(name)) &&
         name.find(".lora_") == std::string_view::npos &&
         (name.ends_with(".weight") || name.ends_with(".bias"));
}

at::Tensor with_row_count(const at::Tensor& table, std::int64_t count) {
  const std::int64_t own = table.size(0);
  if (own == count) return table;
  std::vector<std::int64_t> shape = table.sizes().vec();
  shape[0] = 1;
  at::Tensor mean = at::zeros(shape, at::kDouble);
  if (count > own) {
    for_each_piece(table, [&](std::int64_t /*first*/, const at::Tensor& rows) {
      mean += rows.sum(0, /*keepdim=*/true, at::kDouble) / own;
    });
  }
  // In the table's own type, a table that bf16 holds exactly stays one.
  mean = mean.to(table.scalar_type());
  shape[0] = count;
  return lazy_tensor(shape, table.scalar_type(), [=](std::int64_t first, std::int64_t wanted) {
    const std::int64_t old = std::clamp<std::int64_t>(own - first, 0, wanted);
    const at::Tensor added = mean.repeat_interleave(wanted - old, 0);
    return old > 0 ? at::cat({rows_of(table, first, old), added}) : added;
  });
}

at::Tensor with_rows_replaced(const at::Tensor& table, std::vector<std::int64_t> ids,
                              const at::Tensor& rows) {
  return lazy_tensor(
      table.sizes(), at::kFloat,
      [table, rows, places = std::move(ids)](std::int64_t first, std::int64_t count) {
        at::Tensor piece = rows_of(table, first, count).to(at::kFloat).clone();
        for (std::int64_t i = 0; i < std::ssize(places); ++i) {
          const std::int64_t place = places[i] - first;
          if (place >= 0 && place < count) piece[place].copy_(rows[i]);
        }
        return piece;
      });
}

}  // namespace tactus::detail
