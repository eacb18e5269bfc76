#include "tactus/optim/alternating.h"

#include <algorithm>
#include <cctype>
#include <format>
#include <set>
#include <utility>

#include "core/strings.h"
#include "optim/lazy_state.h"
#include "optim/parameter_patterns.h"
#include "tactus/core/errors.h"
#include "tactus/weights/weight_matching.h"

namespace tactus {
namespace {

constexpr std::int64_t kLongestTurn = 1'000'000'000;

void check_turn(const Turn& turn) {
  const auto refuse = [&](std::string_view cause) {
    throw InputError(std::format("the turn \"{}\" {}", turn.name, cause));
  };
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-';
  };
  if (turn.name.empty() || !std::ranges::all_of(turn.name, is_plain)) {
    refuse("needs a name of letters, digits, _ and -");
  }
  if (turn.match.empty()) refuse("needs patterns of its parameters");
  if (!turn.optimizer) refuse("needs an optimizer");
  if (dynamic_cast<const AlternatingOptimizer*>(turn.optimizer.get()) != nullptr) {
    refuse("cannot have turns of its own");
  }
  if (turn.batches < 1 || turn.batches > kLongestTurn) {
    refuse(std::format("needs from 1 to {} batches", detail::with_commas(kLongestTurn)));
  }
}

void check_turns(const std::vector<Turn>& turns) {
  if (turns.empty()) throw InputError("optimizers that take turns need at least one turn");
  std::set<std::string> names;
  std::set<const Optimizer*> optimizers;
  for (const Turn& turn : turns) {
    check_turn(turn);
    if (names.insert(turn.name).second && optimizers.insert(turn.optimizer.get()).second) continue;
    throw InputError(
        std::format("the turn \"{}\" needs a name and an optimizer of its own", turn.name));
  }
}

std::vector<Turn> with_adamw(const AlternatingOptions& options) {
  std::vector<Turn> turns;
  turns.reserve(options.turns.size());
  for (auto [name, match, batches, adamw] : options.turns) {
    adamw.state_precision = options.state_precision.value_or(adamw.state_precision);
    turns.push_back({name, match, std::make_shared<AdamW>(adamw), batches});
  }
  return turns;
}

// Where the KIND of "PARAMETER.KIND" begins, which is 0 in a name without a dot.
std::size_t start_of_kind(const std::string& name) { return name.rfind('.') + 1; }

}  // namespace

void AlternatingOptions::AdamWTurn::declare(OptionSet& options) {
  options.add("name", name, "What the model and the logs know the turn by.").required();
  options.add("match", match, "Patterns of the names of the parameters that it trains.").required();
  options.add("batches", batches, "How many batches in a row it has.").at_least(1);
  adamw.declare(options);
}

void AlternatingOptions::declare(OptionSet& options) {
  options.add_tables("turns", turns, "The turns in their order, each with the keys of `adamw`.")
      .required()
      .check([this] { check_turns(with_adamw(*this)); });
  options
      .add_choice("state_precision", state_precision, {"fp32", "bf16"},
                  "The type of the moments of all turns.")
      .by_default("each turn's own");
}

AlternatingOptimizer::AlternatingOptimizer(std::vector<Turn> turns) : turns_(std::move(turns)) {
  check_turns(turns_);
}

AlternatingOptimizer::AlternatingOptimizer(const Options& options)
    : AlternatingOptimizer(with_adamw(options)) {}

std::size_t AlternatingOptimizer::place_after(std::int64_t batches) const {
  std::int64_t round = 0;
  for (const Turn& turn : turns_) round += turn.batches;
  std::size_t place = 0;
  for (batches %= round; batches >= turns_[place].batches; ++place) {
    batches -= turns_[place].batches;
  }
  return place;
}

TensorMap AlternatingOptimizer::parameters_of(const Turn& turn) const {
  TensorMap own = parameters_;
  std::erase_if(own,
                [&](const auto& entry) { return !detail::matches_any(turn.match, entry.first); });
  return own;
}

void AlternatingOptimizer::attach(const TensorMap& parameters) {
  parameters_ = parameters;
  for (const Turn& turn : turns_) {
    detail::check_each_matches(turn.match, parameters, std::format("the turn \"{}\"", turn.name));
    turn.optimizer->attach(parameters_of(turn));
  }
}

void AlternatingOptimizer::step(double lr_factor, double gradient_scale) {
  current().step(lr_factor, gradient_scale);
}

void AlternatingOptimizer::set_norms(const std::set<std::string>& parameters) {
  for (const Turn& turn : turns_) turn.optimizer->set_norms(parameters);
}

std::vector<OptimizerGroup> AlternatingOptimizer::describe_groups() const {
  std::vector<OptimizerGroup> all;
  for (const Turn& turn : turns_) {
    std::vector<OptimizerGroup> groups = turn.optimizer->describe_groups();
    if (groups.empty()) {
      groups.push_back({.learning_rate = turn.optimizer->learning_rate()});
      for (const auto& [name, parameter] : parameters_of(turn)) {
        groups[0].parameters.push_back(name);
      }
    }
    all.insert(all.end(), groups.begin(), groups.end());
  }
  return all;
}

TensorMap AlternatingOptimizer::state() const {
  TensorMap all;
  for (const Turn& turn : turns_) {
    for (const auto& [name, tensor] : turn.optimizer->state()) {
      all[std::string(name).insert(start_of_kind(name), turn.name + "/")] = tensor;
    }
  }
  return all;
}

void AlternatingOptimizer::load_state(const TensorMap& stored) {
  for (const Turn& turn : turns_) {
    const std::string mark = turn.name + "/";
    TensorMap own;
    for (const auto& [name, tensor] : stored) {
      const std::size_t kind = start_of_kind(name);
      if (name.substr(kind).starts_with(mark)) {
        own[std::string(name).erase(kind, mark.size())] = tensor;
      }
    }
    if (turn.optimizer->can_load_state()) {
      turn.optimizer->load_state(own);
    } else {
      detail::make_lazy_state(*turn.optimizer, parameters_of(turn), own);
      detail::copy_weights(turn.optimizer->state(), own);
    }
  }
}

bool AlternatingOptimizer::can_step_on_device() const {
  return std::ranges::all_of(turns_, &Optimizer::can_step_on_device, &Turn::optimizer);
}

void AlternatingOptimizer::step_on_device(double lr_factor, const at::Tensor& gradient_scale,
                                          const at::Tensor& skip) {
  current().step_on_device(lr_factor, gradient_scale, skip);
}

bool AlternatingOptimizer::can_update_parts() const {
  return std::ranges::all_of(turns_, &Optimizer::can_update_parts, &Turn::optimizer);
}

void AlternatingOptimizer::set_partition(const detail::Partition& partition) {
  for (const Turn& turn : turns_) turn.optimizer->set_partition(partition);
}

bool AlternatingOptimizer::can_update_bf16() const {
  return std::ranges::all_of(turns_, &Optimizer::can_update_bf16, &Turn::optimizer);
}

void AlternatingOptimizer::set_rounding_key(RandomKey key) {
  for (const Turn& turn : turns_) turn.optimizer->set_rounding_key(key);
}

std::vector<std::string> detail::turn_names(const Optimizer& optimizer) {
  std::vector<std::string> names;
  if (const auto* const alternating = dynamic_cast<const AlternatingOptimizer*>(&optimizer)) {
    for (const Turn& turn : alternating->turns()) names.push_back(turn.name);
  }
  return names;
}

}  // namespace tactus
