#include "tactus/tasks/class_weights.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <numeric>

#include "core/strings.h"
#include "data/class_counts.h"
#include "tactus/core/errors.h"
#include "tactus/core/log.h"
#include "text/labels/class_matching.h"

namespace tactus {
namespace {

// scikit-learn's "balanced", and the pos_weight that PyTorch's manual advises.
std::vector<double> balancing_weights(const Dataset& data, bool is_multi_label) {
  const std::vector<std::int64_t> counts = detail::count_classes(data, data.size());
  const auto labels = static_cast<double>(std::reduce(counts.begin(), counts.end()));
  const auto occurring = static_cast<double>(std::ssize(counts) - std::ranges::count(counts, 0));
  std::vector<double> weights;
  for (const std::int64_t count : counts) {
    const double share =
        is_multi_label ? static_cast<double>(data.size() - count) : labels / occurring;
    weights.push_back(count > 0 && share > 0 ? share / static_cast<double>(count) : 1);
  }
  return weights;
}

double weight_in(const detail::Value& value) {
  const double weight = detail::OptionType<double>::read(value);
  if (weight <= 0 || !std::isfinite(weight)) detail::fail_expecting("a weight above 0", value);
  return weight;
}

}  // namespace

std::vector<double> tasks::ClassWeights::of(const std::vector<std::string>& classes,
                                            bool is_multi_label, const Dataset* train_data) const {
  std::vector<double> weights = in_order;
  if (is_balanced && train_data != nullptr) {
    weights = balancing_weights(*train_data, is_multi_label);
  }
  if (!by_name.empty()) weights.assign(classes.size(), 1);
  for (const auto& [name, weight] : by_name) {
    const std::int64_t place = detail::places_by_name({name}, classes).front();
    if (place < 0) {
      throw InputError(std::format("model.class_weights: there is no class {}{}",
                                   detail::excerpt(name), detail::suggestion(name, classes)));
    }
    weights[place] = weight;
  }
  if (weights.empty()) return weights;
  if (weights.size() != classes.size()) {
    throw InputError(std::format("model.class_weights has {} weights for {} classes: {}",
                                 weights.size(), classes.size(), detail::brief_list(classes)));
  }
  std::vector<std::string> shown;
  shown.reserve(classes.size());
  for (std::size_t id = 0; id < classes.size(); ++id) {
    shown.push_back(std::format("{} {:.4g}", detail::excerpt(classes[id]), weights[id]));
  }
  if (train_data != nullptr) log::info("The classes weigh {}", detail::brief_list(shown));
  return weights;
}

namespace detail {

template <>
std::string OptionType<tasks::ClassWeights>::name() {
  return "list, table or `balanced`";
}

template <>
tasks::ClassWeights OptionType<tasks::ClassWeights>::read(const Value& value) {
  const auto* const text = value.as<std::string>();
  tasks::ClassWeights weights{.is_balanced = text != nullptr && *text == "balanced"};
  if (!weights.is_balanced && value.items.empty()) {
    fail_expecting(R"("balanced", a list of weights, or a table of them by class)", value);
  }
  for (const Value& item : value.items) {
    (value.is_list() ? weights.in_order.emplace_back() : weights.by_name[item.key]) =
        weight_in(item);
  }
  return weights;
}

template <>
std::optional<Value> OptionType<tasks::ClassWeights>::write(const tasks::ClassWeights& field) {
  if (field.is_balanced) return Value{std::string("balanced")};
  if (!field.in_order.empty()) return OptionType<std::vector<double>>::write(field.in_order);
  if (field.by_name.empty()) return {};
  Value table;
  for (const auto& [name, weight] : field.by_name) {
    table.items.push_back({.content = weight, .key = name});
  }
  return table;
}

}  // namespace detail
}  // namespace tactus
