// An optimizer usually numbers its parameters, group after group, and stores no names. Those are
// found by trying the usual ways to group a model's parameters until every shape fits.
#include <format>

#include <c10/util/accumulate.h>
#include <ranges>

#include "core/strings.h"
#include "interop/import/torch_state.h"
#include "interop/import/torch_tensor_reader.h"

namespace tactus::detail {
namespace {

using Shape = std::vector<std::int64_t>;

struct ModelParameter {
  std::string name;
  Shape shape;
};

struct OptimizerSlot {
  std::string name;
  /// Undefined for a parameter that never had a gradient.
  at::Tensor mean;
  at::Tensor variance;
  std::optional<std::int64_t> step;
};

using Parameters = std::vector<ModelParameter>;
using SlotGroups = std::vector<std::vector<OptimizerSlot>>;

// In the order of parameters(): a tied weight once, and no buffer that can be told for one.
Parameters parameters_in(TorchFile& file, const Pickled& state_dict) {
  Parameters parameters;
  std::set<std::tuple<std::string_view, std::int64_t, Shape>> seen;
  for (const auto& [key, value] : state_dict.members()) {
    if (!TorchFile::is_tensor(*value) || key->text.size() > 1024) continue;
    const TensorView view = file.view_of(*value, key->text);
    const std::string name(key->text);
    if (at::isFloatingType(scalar_type_of(*view.layout.type)) && !matches("*.running_*", name) &&
        seen.emplace(view.storage, view.offset, view.layout.shape).second) {
      parameters.push_back({name, view.layout.shape});
    }
  }
  return parameters;
}

SlotGroups read_slots(TorchFile& file, const Pickled& optimizer) {
  using Key = std::pair<std::int64_t, std::string_view>;
  std::map<Key, const Pickled*> states;
  for (const auto& [key, state] : optimizer["state"].members()) {
    states[{key->integer, key->text}] = state;
  }
  TorchTensorReader reader(file);
  SlotGroups groups;
  std::set<Key> seen;
  for (const Pickled* const group : optimizer["param_groups"].as_list()) {
    std::vector<OptimizerSlot> slots;
    for (const Pickled* const id : (*group)["params"].as_list()) {
      const Key key(id->integer, id->text);
      if (!seen.insert(key).second) file.fail("its optimizer lists a parameter twice");
      const Pickled& name = id->text.empty() ? (*group)["param_names"].item(slots.size()) : *id;
      OptimizerSlot& slot =
          slots.emplace_back(OptimizerSlot{std::string(name.text.substr(0, 1024))});
      const Pickled& state = states.contains(key) ? *states[key] : Pickled::none();
      if (state.first_of({"exp_avg_sq", "next_v"}).is_none()) continue;
      slot.mean = reader.read(state.first_of({"exp_avg", "next_m"}), "exp_avg");
      slot.variance = reader.read(state.first_of({"exp_avg_sq", "next_v"}), "exp_avg_sq");
      slot.step = count_in(file, state["step"].is_none() ? (*group)["step"] : state["step"]);
    }
    if (!slots.empty()) groups.push_back(std::move(slots));
  }
  return groups;
}

// Names the slots if they are those of these parameters. DeepSpeed's fp16 optimizer has one flat
// slot for a whole group, which this cuts up.
bool fit_group(std::vector<OptimizerSlot>& slots, const Parameters& parameters) {
  if (slots.size() == 1 && parameters.size() > 1 && slots[0].mean.defined()) {
    std::vector<std::int64_t> sizes;
    for (const auto& [name, shape] : parameters) sizes.push_back(c10::multiply_integers(shape));
    const OptimizerSlot flat = slots[0];
    const Shape whole = {c10::sum_integers(sizes)};
    if (flat.mean.sizes() != whole || flat.variance.sizes() != whole) return false;
    const std::vector<at::Tensor> means = flat.mean.split_with_sizes(sizes);
    const std::vector<at::Tensor> variances = flat.variance.split_with_sizes(sizes);
    slots.clear();
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      const Shape& shape = parameters[i].shape;
      slots.push_back({{}, means[i].reshape(shape), variances[i].reshape(shape), flat.step});
    }
  }
  if (slots.size() != parameters.size()) return false;
  for (std::size_t i = 0; i < slots.size(); ++i) {
    if (slots[i].mean.defined() && slots[i].mean.sizes() != parameters[i].shape) return false;
    slots[i].name = parameters[i].name;
  }
  return true;
}

std::vector<std::vector<Parameters>> usual_groupings(const Parameters& parameters) {
  using Exempt = bool (*)(const ModelParameter&);
  std::vector<std::vector<Parameters>> groupings = {{parameters}};
  for (const Exempt is_exempt_from_decay : std::initializer_list<Exempt>{
           [](const ModelParameter& each) { return each.shape.size() < 2; },
           [](const ModelParameter& each) { return each.name.ends_with("bias"); }}) {
    Parameters decayed;
    Parameters exempt;
    for (const ModelParameter& each : parameters) {
      (is_exempt_from_decay(each) ? exempt : decayed).push_back(each);
    }
    groupings.push_back({decayed, exempt});
    groupings.push_back({exempt, decayed});
  }
  return groupings;
}

// Those of a shape that the optimizer has never seen were frozen.
Parameters without_frozen(Parameters parameters, const SlotGroups& groups) {
  std::set<Shape> trained;
  for (const auto& slots : groups) {
    for (const OptimizerSlot& slot : slots) {
      if (slot.mean.defined()) trained.insert(slot.mean.sizes().vec());
    }
  }
  std::erase_if(parameters, [&](const auto& each) { return !trained.contains(each.shape); });
  return parameters;
}

SlotGroups named(const SlotGroups& groups, TorchFile& file, const Pickled& state_dict) {
  const Parameters all = parameters_in(file, state_dict);
  // A state dict that was copied tensor by tensor no longer shows that its output layer is tied.
  Parameters untied = all;
  std::erase_if(untied, [](const ModelParameter& each) {
    return matches_any({"*.decoder.weight", "*.decoder.bias", "*lm_head.weight"}, each.name);
  });
  for (const Parameters& parameters :
       {all, untied, without_frozen(all, groups), without_frozen(untied, groups)}) {
    for (const std::vector<Parameters>& grouping : usual_groupings(parameters)) {
      SlotGroups attempt = groups;
      if (std::ranges::equal(attempt, grouping, fit_group)) return attempt;
    }
  }
  file.fail(
      "its optimizer stores no names, and its groups are not the usual ones, so its state cannot "
      "be matched with the weights; set load.optimizer = false to do without");
}

}  // namespace

std::optional<AdamState> read_adam_state(TorchFile& file, const Pickled& optimizer,
                                         const Pickled& state_dict) {
  // Wrappers for mixed precision keep the real optimizer's state inside their own.
  const Pickled& inner = optimizer["optimizer_state_dict"];
  SlotGroups groups = read_slots(file, inner.is_none() ? optimizer : inner);
  const auto any_slot = [&](auto condition) {
    return std::ranges::any_of(groups | std::views::join, condition);
  };
  if (!any_slot([](const OptimizerSlot& slot) { return slot.mean.defined(); })) return {};
  if (any_slot([](const OptimizerSlot& slot) { return slot.name.empty(); })) {
    groups = named(groups, file, state_dict);
  }

  AdamState state;
  for (const auto& [name, mean, variance, step] : groups | std::views::join) {
    if (!mean.defined()) continue;
    state.means[name] = mean;
    state.variances[name] = variance;
    if (step) state.steps[name] = *step;
  }
  return state;
}

}  // namespace tactus::detail
