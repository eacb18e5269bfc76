#include "emulator/call_observer.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

namespace tactus::test {
namespace {

// LibTorch takes plain functions, so they cannot carry these.
std::function<void(const LibraryCall&)> report_call;
thread_local int call_depth = 0;

struct OpenCall : at::ObserverContext {
  /// Empty inside another call.
  std::optional<LibraryCall> call;
};

std::unique_ptr<at::ObserverContext> enter_call(const at::RecordFunction& function) {
  const std::optional<c10::OperatorName> op = function.operator_name();
  if (!op) return nullptr;
  auto open = std::make_unique<OpenCall>();
  if (call_depth++ == 0) {
    open->call = LibraryCall{
        *op, std::vector<c10::IValue>(function.inputs().begin(), function.inputs().end())};
  }
  return open;
}

void leave_call(const at::RecordFunction& function, at::ObserverContext* context) {
  auto* const open = dynamic_cast<OpenCall*>(context);
  if (open == nullptr) return;
  if (open->call && report_call) {
    open->call->results = function.outputs();
    report_call(*open->call);
  }
  --call_depth;
}

}  // namespace

bool LibraryCall::computes() const {
  if (name().find("empty") != std::string::npos) return false;
  const std::vector<at::Tensor> inputs = tensors_in(arguments);
  const auto is_new = [&](const at::Tensor& result) {
    return std::ranges::none_of(inputs,
                                [&](const at::Tensor& input) { return result.is_alias_of(input); });
  };
  return is_in_place() || std::ranges::any_of(tensors_in(results), is_new);
}

std::vector<at::Tensor> tensors_in(c10::ArrayRef<c10::IValue> values) {
  std::vector<at::Tensor> tensors;
  for (const c10::IValue& value : values) {
    if (value.isList()) {
      std::ranges::move(tensors_in(value.toListRef()), std::back_inserter(tensors));
    } else if (value.isTensor() && value.toTensor().has_storage()) {
      tensors.push_back(value.toTensor());
    }
  }
  return tensors;
}

CallObserver::CallObserver(std::function<void(const LibraryCall&)> report)
    : handle_(at::addThreadLocalCallback(at::RecordFunctionCallback(enter_call, leave_call)
                                             .needsInputs(true)
                                             .needsOutputs(true)
                                             .scopes({at::RecordScope::FUNCTION}))) {
  report_call = std::move(report);
}

CallObserver::~CallObserver() {
  at::removeCallback(handle_);
  report_call = nullptr;
}

CallObserver::Pause::Pause() { ++call_depth; }

CallObserver::Pause::~Pause() { --call_depth; }

}  // namespace tactus::test
