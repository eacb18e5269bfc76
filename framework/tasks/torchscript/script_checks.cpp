#include "tasks/torchscript/script_checks.h"

#include <torch/csrc/jit/ir/constants.h>
#include <torch/csrc/jit/ir/ir.h>

#include <algorithm>
#include <array>
#include <format>
#include <functional>
#include <optional>

#include "core/strings.h"
#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

using torch::jit::Node;
using NodeVisitor = std::function<void(const Node&)>;

void visit_nodes(const torch::jit::Block& block, const NodeVisitor& visit) {
  for (const Node* const node : block.nodes()) {
    visit(*node);
    for (const torch::jit::Block* const inner : node->blocks()) visit_nodes(*inner, visit);
  }
}

std::optional<c10::IValue> constant_argument(const Node& node, const char* name) {
  const c10::FunctionSchema* const schema = node.maybeSchema();
  const std::optional<int> index =
      schema != nullptr ? schema->argumentIndexWithName(name) : std::nullopt;
  return index ? torch::jit::toIValue(node.input(*index)) : std::nullopt;
}

// Scripting passes `self.training` to dropout and the norms, and tracing what that happened to be.
bool has_fixed_mode(const Node& node) {
  const auto is_constant = [&](const char* name) {
    return constant_argument(node, name).has_value();
  };
  if (std::ranges::none_of(std::array{"train", "training", "use_input_stats"}, is_constant)) {
    return false;
  }
  const auto does_nothing = [&](const char* name) {
    const std::optional<c10::IValue> value = constant_argument(node, name);
    return value && (value->isNone() || (value->isDouble() && value->toDouble() == 0));
  };
  return std::ranges::none_of(std::array{"p", "dropout", "running_mean"}, does_nothing);
}

// The attribute that a node assigns to or changes in place, unless that is a tensor.
std::string changed_attribute(const Node& node) {
  const Node* access = &node;
  if (node.kind() != c10::prim::SetAttr) {
    const c10::FunctionSchema* const schema = node.maybeSchema();
    if (schema == nullptr || node.inputs().empty() || schema->arguments().empty()) return {};
    const c10::AliasInfo* const first = schema->arguments()[0].alias_info();
    access = node.inputs()[0]->node();
    if (first == nullptr || !first->isWrite() || access->kind() != c10::prim::GetAttr) return {};
  }
  const c10::ClassTypePtr owner = access->input(0)->type()->cast<c10::ClassType>();
  if (!owner || !owner->is_module()) return {};
  const std::string& name = access->s(c10::attr::name);
  return owner->getAttribute(name)->kind() == c10::TypeKind::TensorType ? "" : name;
}

[[noreturn]] void refuse_fixed_mode(const std::string& place) {
  throw InputError(std::format(
      "{} does the same in training and in evaluation, as after torch.jit.trace; save the module "
      "with torch.jit.script",
      place));
}

void check_own_code(const torch::jit::Module& module, const std::string& place) {
  bool reads_mode = false;
  const auto check = [&](const Node& node) {
    if (has_fixed_mode(node)) {
      refuse_fixed_mode(std::format("{} in {}", node.kind().toUnqualString(), place));
    }
    if (node.kind() == c10::prim::GetAttr) reads_mode |= node.s(c10::attr::name) == "training";
    if (const std::string attribute = changed_attribute(node); !attribute.empty()) {
      throw InputError(
          std::format("{} changes self.{}, which checkpoints cannot carry; keep it in a buffer",
                      place, attribute));
    }
  };
  for (const torch::jit::Method& method : module.get_methods()) {
    if (method.name() != "__setstate__") visit_nodes(*method.graph()->block(), check);
  }
  // These ask for the mode in Python, so a trace has no sign of it.
  if (!reads_mode && matches_any({"DropPath", "StochasticDepth"}, class_name_of(module))) {
    refuse_fixed_mode(place);
  }
}

}  // namespace

std::string class_name_of(const torch::jit::Module& module) {
  const std::optional<c10::QualifiedName>& name = module.type()->name();
  return name ? name->name() : "Module";
}

void check_trainable(const torch::jit::Module& module) {
  if (!module.find_method("forward")) {
    throw InputError(
        "it has no forward(), so it holds only weights; save the module with torch.jit.script");
  }
  if (!module.hasattr("training")) {
    throw InputError(
        "it is frozen, so its weights are constants; save it without torch.jit.freeze");
  }
  bool has_trainable = false;
  for (const at::Tensor& parameter : module.parameters()) {
    has_trainable |= parameter.requires_grad();
  }
  if (!has_trainable) throw InputError("it has no parameter that requires a gradient");
  for (const auto& [name, part] : module.named_modules()) {
    check_own_code(part, name.empty() ? class_name_of(part) : std::format("\"{}\"", name));
  }
}

}  // namespace tactus::detail
