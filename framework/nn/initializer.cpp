#include "tactus/nn/initializer.h"

#include <ATen/ATen.h>

#include <cmath>
#include <numbers>

#include "weights/lazy_tensor.h"

namespace tactus::nn {
namespace {

RandomKey key_of(const Initializer& initializer) {
  if (initializer.key || initializer.device == c10::kMeta) {
    return initializer.key.value_or(RandomKey(0));
  }
  return RandomKey(at::empty({}, at::kLong).random_().item<std::int64_t>());
}

// Uniform between -1 and 1, and never either.
at::Tensor uniform_rows(RandomKey key, std::int64_t first, std::int64_t count,
                        std::int64_t columns) {
  at::Tensor values = at::empty({count, columns});
  auto* value = values.data_ptr<float>();
  for (std::int64_t row = first; row < first + count; ++row) {
    const RandomKey of_row = key[row];
    for (std::int64_t column = 0; column < columns; ++column) {
      const auto odd = static_cast<std::int32_t>(of_row[column].bits() >> 39) | 1;
      *value++ = static_cast<float>(odd - (1 << 24)) * 0x1p-24F;
    }
  }
  return values;
}

// Cosines and then sines, of angles that grow by between 1 and 1/100 of a radian a row. The usual
// 1/10,000 would leave half of the columns almost constant over a short sample.
at::Tensor sinusoid_rows(double amplitude, std::int64_t first, std::int64_t count,
                         std::int64_t columns) {
  constexpr double kSlowestRate = 0.01;
  const std::int64_t pairs = (columns + 1) / 2;
  at::Tensor values = at::empty({count, columns});
  auto* value = values.data_ptr<float>();
  for (std::int64_t row = first; row < first + count; ++row) {
    for (std::int64_t column = 0; column < columns; ++column) {
      const double share = static_cast<double>(column % pairs) / static_cast<double>(pairs);
      const double angle = static_cast<double>(row) * std::pow(kSlowestRate, share);
      *value++ =
          static_cast<float>(amplitude * (column < pairs ? std::cos(angle) : std::sin(angle)));
    }
  }
  return values;
}

// `rows_at` gives `count` rows from the `first`.
template <class Rows>
at::Tensor made_of(const Initializer& initializer, std::int64_t rows, std::int64_t columns,
                   std::optional<std::int64_t> zero_row, Rows rows_at) {
  if (initializer.device == c10::kMeta || (initializer.is_skipped && !initializer.is_deferred)) {
    return at::empty({rows, columns}, initializer.device);
  }
  const at::Tensor lazy =
      detail::lazy_tensor({rows, columns}, at::kFloat, [=](std::int64_t first, std::int64_t count) {
        at::Tensor values = rows_at(first, count);
        if (zero_row && *zero_row >= first && *zero_row < first + count) {
          values[*zero_row - first].zero_();
        }
        return values;
      });
  return initializer.is_deferred ? lazy : detail::materialized(lazy).to(initializer.device);
}

}  // namespace

Initializer Initializer::named(const std::string& name) const {
  Initializer own = *this;
  RandomKey address = key_of(*this);
  for (const unsigned char letter : name) address = address[letter];
  own.key = address;
  return own;
}

at::Tensor Initializer::matrix(std::int64_t rows, std::int64_t columns,
                               std::optional<std::int64_t> zero_row) const {
  const double bound = cutoff ? std::erf(*cutoff / std::numbers::sqrt2) : 1;
  const double scale = deviation * std::numbers::sqrt2;
  return made_of(
      *this, rows, columns, zero_row,
      [=, address = key_of(*this)](std::int64_t first, std::int64_t count) -> at::Tensor {
        return uniform_rows(address, first, count, columns).mul_(bound).erfinv_().mul_(scale);
      });
}

at::Tensor Initializer::positions(std::int64_t rows, std::int64_t columns,
                                  std::optional<std::int64_t> zero_row) const {
  if (position_init == PositionInit::Normal) return matrix(rows, columns, zero_row);
  // Much more would drown the words, and much less would be drowned by them.
  constexpr double kAmplitudeInDeviations = 2;
  return made_of(
      *this, rows, columns, zero_row,
      [=, amplitude = kAmplitudeInDeviations * deviation](std::int64_t first, std::int64_t count) {
        return sinusoid_rows(amplitude, first, count, columns);
      });
}

}  // namespace tactus::nn
