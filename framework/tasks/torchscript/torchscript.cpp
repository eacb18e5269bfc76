#include "tactus/tasks/torchscript.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <format>
#include <ranges>

#include "core/strings.h"
#include "tactus/core/errors.h"
#include "tactus/data/sample.h"
#include "tactus/train/task_metrics.h"
#include "tasks/torchscript/named_loss.h"
#include "tasks/torchscript/script_network.h"

namespace tactus {
namespace {

constexpr const char* kTurnArgument = "turn";
constexpr const char* kTargetArgument = "target";

bool is_turn(const c10::Argument& argument) {
  return argument.name() == kTurnArgument && argument.type()->kind() == c10::TypeKind::StringType;
}

bool batch_has(const Batch& batch, const std::string& name) {
  return batch.per_sample.contains(name) || batch.per_token.contains(name);
}

// The batch's tensor for an argument of forward() that model.inputs does not name.
std::string implied_input(const Batch& batch, const std::string& argument,
                          const std::string& target, bool is_only_argument) {
  if (batch_has(batch, argument)) return argument;
  if (is_only_argument && batch_has(batch, "pixel_values")) return "pixel_values";
  std::vector<std::string> others;
  for (const auto& [name, tensor] : batch.per_sample) {
    if (name != target) others.push_back(name);
  }
  if (is_only_argument && others.size() == 1) return others[0];
  throw InputError(std::format(
      "the module's forward() takes \"{}\", and the data has {}; list its tensors in model.inputs",
      argument, others.empty() ? "only the target" : detail::brief_list(others)));
}

TensorMap outputs_in(const c10::IValue& result) {
  TensorMap outputs;
  const auto add = [&](const std::string& name, const c10::IValue& value) {
    if (value.isTensor()) outputs[name] = value.toTensor();
  };
  const auto add_in_order = [&](c10::ArrayRef<c10::IValue> values) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      add(i == 0 ? "logits" : std::to_string(i), values[i]);
    }
  };
  add("logits", result);
  if (result.isTuple()) add_in_order(result.toTupleRef().elements());
  if (result.isList()) add_in_order(result.toListRef());
  if (result.isGenericDict()) {
    for (const auto& entry : result.toGenericDict()) {
      if (entry.key().isString()) add(entry.key().toStringRef(), entry.value());
    }
  }
  if (!outputs.empty()) return outputs;
  throw InputError("the module's forward() must return a tensor, or a tuple, list or dict of them");
}

// The reverse of outputs_in(), from the outputs as algorithms have left them.
c10::IValue result_of_type(const c10::TypePtr& type, const TensorMap& outputs) {
  if (type->kind() == c10::TypeKind::DictType) {
    const c10::Dict<std::string, at::Tensor> dict;
    for (const auto& [name, tensor] : outputs) dict.insert(name, tensor);
    return dict;
  }
  std::vector<at::Tensor> tensors = {outputs.at("logits")};
  while (outputs.contains(std::to_string(tensors.size()))) {
    tensors.push_back(outputs.at(std::to_string(tensors.size())));
  }
  if (type->kind() == c10::TypeKind::ListType) return tensors;
  const auto tuple = type->cast<c10::TupleType>();
  if (!tuple) return tensors[0];
  return c10::ivalue::Tuple::createNamed(std::vector<c10::IValue>(tensors.begin(), tensors.end()),
                                         tuple);
}

at::Tensor hits_of_labelled(const TensorMap& outputs) {
  const at::Tensor& targets = outputs.at("targets");
  const at::Tensor classes = targets.is_floating_point() ? targets.argmax(1) : targets;
  return outputs.at("logits").argmax(1).eq(classes).masked_select(classes.ne(kNoLabel));
}

}  // namespace

void TorchScriptOptions::declare(OptionSet& options) {
  options.add("file", file, "A module that `torch.jit.save` wrote.").required();
  options.add("inputs", inputs, "The data's tensors that `forward` takes, in its order.")
      .fixed()
      .by_default(
          "those of its arguments' names, or for one argument the images or the only other tensor");
  options.add("target", target, "The data's tensor that the loss compares the output with.")
      .fixed();
  options.add_choice("loss", loss, {"module", "cross_entropy", "binary_cross_entropy", "mse", "l1"},
                     "As in `torch.nn`, from logits. `module` is the module's own method `loss`.");
}

TorchScriptModel::TorchScriptModel(const Options& options)
    : options_(options),
      network_(std::make_shared<detail::ScriptNetwork>(options.file, *this)),
      forward_arguments_(network_->arguments_of("forward")),
      float_type_(parameters().front().scalar_type()) {
  const auto refuse = [&](std::string_view cause) {
    throw InputError(std::format("{}: {}", options_.file.string(), cause));
  };
  if (const auto most = std::ranges::count_if(forward_arguments_, std::not_fn(is_turn));
      std::ssize(options_.inputs) > most) {
    refuse(std::format("model.inputs has {} names, but its forward() takes {}",
                       options_.inputs.size(), most));
  }
  if (options_.loss != Options::Loss::Module) return;
  if (!network_->has_method("loss")) {
    refuse("it has no method loss(); mark one with @torch.jit.export, or choose a model.loss");
  }
  loss_arguments_ = network_->arguments_of("loss");
  if (loss_arguments_.empty()) refuse("its loss() must take what its forward() returns");
}

// NumPy's numbers are doubles unless one says otherwise.
at::Tensor TorchScriptModel::input(const Batch& batch, const std::string& name) const {
  const at::Tensor& tensor = batch.at(name);
  return tensor.is_floating_point() ? tensor.to(float_type_) : tensor;
}

TensorMap TorchScriptModel::forward(const Batch& batch) {
  const auto is_needed = [](const c10::Argument& each) {
    return !is_turn(each) && !each.default_value();
  };
  const bool needs_one = std::ranges::count_if(forward_arguments_, is_needed) == 1;
  torch::jit::Kwargs arguments;
  std::size_t listed = 0;
  for (const c10::Argument& argument : forward_arguments_) {
    const std::string& name = argument.name();
    if (is_turn(argument)) {
      arguments[name] = batch.turn;
    } else if (listed < options_.inputs.size()) {
      arguments[name] = input(batch, options_.inputs[listed++]);
    } else if (is_needed(argument) || (options_.inputs.empty() && batch_has(batch, name))) {
      arguments[name] = input(batch, implied_input(batch, name, options_.target, needs_one));
    }
  }
  return outputs_in(network_->call("forward", arguments));
}

std::vector<double> TorchScriptModel::loss_weights(const Batch& batch) const {
  if (options_.loss == Options::Loss::Module) return Model::loss_weights(batch);
  if (!batch_has(batch, options_.target)) {
    throw InputError(std::format("model.target is \"{}\", and the data has no tensor of that name",
                                 options_.target));
  }
  return {detail::named_loss_weight(options_.loss, batch.at(options_.target))};
}

at::Tensor TorchScriptModel::own_loss(const Batch& batch, const TensorMap& outputs) {
  torch::jit::Kwargs arguments = {
      {loss_arguments_[0].name(), result_of_type(loss_arguments_[0].type(), outputs)}};
  for (const c10::Argument& argument : std::span(loss_arguments_).subspan(1)) {
    const std::string& name = argument.name();
    if (is_turn(argument)) {
      arguments[name] = batch.turn;
    } else if (name == kTargetArgument && !batch_has(batch, name)) {
      arguments[name] = input(batch, options_.target);
    } else if (!argument.default_value() || batch_has(batch, name)) {
      arguments[name] = input(batch, name);
    }
  }
  const c10::IValue result = network_->call("loss", arguments);
  if (result.isTensor() && result.toTensor().dim() == 0) return result.toTensor() * batch.samples();
  if (result.isTensor() && result.toTensor().sizes() == at::IntArrayRef{batch.samples()}) {
    return result.toTensor().sum();
  }
  throw InputError(
      "the module's loss() must return the batch's mean, or one number for each sample");
}

std::vector<at::Tensor> TorchScriptModel::loss(const Batch& batch, TensorMap& outputs) {
  at::Tensor sum;
  if (options_.loss == Options::Loss::Module) {
    sum = own_loss(batch, outputs);
  } else if (outputs.contains("logits")) {
    sum = detail::named_loss_sum(options_.loss, outputs.at("logits"), batch.at(options_.target),
                                 is_training() ? label_smoothing_ : 0);
  } else {
    throw InputError("model.loss needs the key \"logits\" in the dict that the module returns");
  }
  if (batch_has(batch, options_.target)) outputs["targets"] = batch.at(options_.target);
  return {sum};
}

Metrics TorchScriptModel::metrics() const {
  if (options_.loss != Options::Loss::CrossEntropy) return {};
  return {{"accuracy", std::make_shared<MeanMetric>(hits_of_labelled)}};
}

void TorchScriptModel::set_label_smoothing(double share) {
  if (options_.loss != Options::Loss::CrossEntropy) {
    throw InputError("label smoothing needs model.loss = \"cross_entropy\"");
  }
  label_smoothing_ = share;
}

FileMap TorchScriptModel::exported(const TensorMap& weights) const {
  return {{kExportedFile, network_->saved_with(weights)}};
}

void TorchScriptModel::to(c10::Device device, bool non_blocking) {
  Model::to(device, non_blocking);
  network_->move_constants(device);
}

}  // namespace tactus
