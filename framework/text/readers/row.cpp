#include "tactus/readers/row.h"

#include <format>

#include "core/json.h"
#include "core/strings.h"
#include "tactus/core/errors.h"
#include "text/readers/numbers.h"
#include "text/readers/rows.h"

namespace tactus {

using namespace detail;

std::string Row::place() const {
  if (!name.empty()) return std::format("{}: {}", *file, name);
  return line > 0 ? std::format("{}:{}", *file, line) : *file;
}

void Row::fill(std::vector<nlohmann::json> values, const RowSpec& spec) {
  auto next = std::make_move_iterator(values.begin());
  const auto take = [&](std::size_t count) {
    const auto first = std::exchange(next, next + static_cast<std::ptrdiff_t>(count));
    return std::vector<nlohmann::json>(first, next);
  };
  texts = take(std::max<std::size_t>(1, spec.texts.size()));
  kept = take(spec.kept.size());
  if (!spec.label) return;
  std::vector<nlohmann::json> labels = take(spec.more_labels.size());
  labels.insert(labels.begin(), *next);
  label = spec.more_labels.empty() ? std::move(labels[0]) : nlohmann::json(std::move(labels));
}

void Row::fail(std::string_view cause) const {
  throw InputError(std::format("{}: {}", place(), cause));
}

double Row::number_in(const nlohmann::json& value) const {
  if (value.is_number()) {
    if (!std::isfinite(value.get<float>())) fail("the label is not a finite number");
    return value.get<double>();
  }
  if (!value.is_string()) fail(std::format("the label is {}, not a number", value.type_name()));
  const std::string_view written = trim(value.get_ref<const std::string&>());
  if (!has_decimal_commas && may_group_thousands(written, ',')) {
    fail(std::format("the comma in {} may mark decimals or thousands; use a point or nothing",
                     written));
  }
  const std::optional<double> parsed = read_number(written);
  if (!parsed || !std::isfinite(static_cast<float>(*parsed))) {
    fail(std::format("the label {} is not a finite number", excerpt(written)));
  }
  return *parsed;
}

}  // namespace tactus
