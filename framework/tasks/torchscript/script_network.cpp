#include "tasks/torchscript/script_network.h"

#include <torch/csrc/jit/ir/ir.h>
#include <torch/csrc/jit/runtime/graph_executor.h>
#include <torch/csrc/jit/serialization/import.h>

#include <algorithm>
#include <format>
#include <sstream>

#include "core/strings.h"
#include "tactus/core/errors.h"
#include "tactus/core/files.h"
#include "tasks/torchscript/script_checks.h"

namespace tactus::detail {
namespace {

// An exported module is all in eval mode, so this entry of its archive lists the parts that were.
constexpr const char* kHeldParts = "tactus_held_parts";

// Leaves the parts that are to train in training mode, and only those.
torch::jit::Module parse_script(const std::string& bytes) {
  std::istringstream stream(bytes);
  torch::jit::ExtraFilesMap extra = {{kHeldParts, ""}};
  torch::jit::Module script = torch::jit::load(stream, c10::Device(c10::kCPU), extra);
  if (!script.hasattr("training") || script.is_training()) return script;
  for (auto [name, part] : script.named_modules()) {
    const bool is_held = extra.at(kHeldParts).find("\n" + name + "\n") != std::string::npos;
    if (part.hasattr("training")) part.setattr("training", !is_held);
  }
  return script;
}

// The interpreter puts its traceback first, and throws every error as the same type.
[[noreturn]] void rethrow_with_cause_first(const std::string& message) {
  constexpr std::string_view kCause = "RuntimeError: ";
  TORCH_CHECK_WITH(OutOfMemoryError,
                   !matches_any({"*its memory budget*", "*CUDA out of memory*"}, message), message);
  const std::size_t cause = message.rfind(kCause);
  const std::size_t traceback = message.rfind("Traceback of TorchScript");
  if (cause == std::string::npos || traceback > cause) throw;
  throw Error(std::format("{}\n{}", trim(std::string_view(message).substr(cause + kCause.size())),
                          trim(std::string_view(message).substr(traceback, cause - traceback))));
}

std::string first_sentence(std::string_view message) {
  message = trim(message);
  return std::string(message.substr(0, std::min(message.find(". "), message.find('\n'))));
}

torch::jit::Module trainable_script(const std::string& bytes, const std::filesystem::path& file) {
  try {
    const torch::jit::Module script = parse_script(bytes);
    check_trainable(script);
    return script;
  } catch (const InputError& error) {
    throw InputError(std::format("{}: {}", file.string(), error.what()));
  } catch (const std::exception&) {
    throw InputError(std::format(
        "{}: it is not what torch.jit.save writes, or it is damaged; torch.save and torch.export "
        "write other formats ({})",
        file.string(), first_sentence(message_of())));
  }
}

void move_constants_in(torch::jit::Block& block, c10::Device device) {
  for (torch::jit::Node* const node : block.nodes()) {
    for (torch::jit::Block* const inner : node->blocks()) move_constants_in(*inner, device);
    if (node->kind() != c10::prim::Constant || !node->hasAttribute(c10::attr::value) ||
        node->kindOf(c10::attr::value) != torch::jit::AttributeKind::t) {
      continue;
    }
    const at::Tensor constant = node->t(c10::attr::value);
    if (constant.dim() > 0) node->t_(c10::attr::value, constant.to(device));
  }
}

}  // namespace

ScriptNetwork::ScriptNetwork(const std::filesystem::path& file, torch::nn::Module& root)
    : bytes_(read_file(file)), script_(trainable_script(bytes_, file)) {
  mirror(script_, root);
}

// Any tensor that is no parameter counts as a buffer, so that it is moved and saved.
void ScriptNetwork::mirror(const torch::jit::Module& script, torch::nn::Module& module) {
  parts_.push_back({script, &module, script.hasattr("training") && !script.is_training()});
  for (const auto& [name, value] : script.named_attributes(/*recurse=*/false)) {
    if (value.isModule()) {
      const auto child = std::make_shared<torch::nn::Module>(class_name_of(value.toModule()));
      mirror(value.toModule(), *module.register_module(name, child));
    } else if (!value.isTensor() || !value.toTensor().defined()) {
      continue;
    } else if (script.type()->is_parameter(script.type()->getAttributeSlot(name))) {
      module.register_parameter(name, value.toTensor(), value.toTensor().requires_grad());
    } else if (!value.toTensor().requires_grad()) {
      buffers_.push_back({script, name, module.register_buffer(name, value.toTensor())});
    }
  }
}

std::vector<c10::Argument> ScriptNetwork::arguments_of(const std::string& method) const {
  const std::vector<c10::Argument>& all =
      script_.get_method(method).function().getSchema().arguments();
  return {all.begin() + 1, all.end()};
}

c10::IValue ScriptNetwork::call(const std::string& method, const torch::jit::Kwargs& arguments) {
  for (auto& [script, module, is_held] : parts_) {
    if (script.hasattr("training")) script.setattr("training", module->is_training() && !is_held);
  }
  // An alias, so that autograd keeps the old values of a buffer that the script assigns to.
  for (auto& [owner, name, tensor, lent] : buffers_) {
    owner.setattr(name, lent = tensor.tensor_data());
  }

  // The optimiser rewrites the code after a few calls, which a resumed run would make again.
  const torch::jit::GraphOptimizerEnabledGuard as_written(false);
  c10::IValue result;
  try {
    result = script_.get_method(method)({}, arguments);
  } catch (const std::runtime_error& error) {
    rethrow_with_cause_first(error.what());
  }

  for (const auto& [owner, name, tensor, lent] : buffers_) {
    const at::Tensor now = owner.attr(name).toTensor();
    if (now.is_same(lent)) continue;
    if (now.sizes() != tensor.sizes()) {
      throw Error(std::format(
          "the module changes the shape of its buffer \"{}\", so a run could not be resumed",
          name));
    }
    tensor.set_data(now.detach().to(tensor.options(), /*non_blocking=*/false, /*copy=*/true));
  }
  return result;
}

void ScriptNetwork::move_constants(c10::Device device) {
  for (const Part& part : parts_) {
    for (const torch::jit::Method& method : part.script.get_methods()) {
      move_constants_in(*method.graph()->block(), device);
    }
  }
}

std::string ScriptNetwork::saved_with(const TensorMap& weights) const {
  torch::jit::Module copy = parse_script(bytes_);
  for (const auto& [name, value] : copy.named_attributes()) {
    // A tied weight's other names are the same tensor.
    const auto weight = weights.find(name);
    if (weight != weights.end()) value.toTensor().detach().copy_(weight->second);
  }
  std::string held = "\n";
  for (const auto& [name, part] : copy.named_modules()) {
    if (part.hasattr("training") && !part.is_training()) held += name + "\n";
  }
  copy.eval();
  std::ostringstream bytes;
  copy.save(bytes, {{kHeldParts, held}});
  return std::move(bytes).str();
}

}  // namespace tactus::detail
