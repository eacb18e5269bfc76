#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>
#include <ATen/record_function.h>

#include <functional>
#include <string>
#include <vector>

namespace tactus::test {

/// One call of an ATen operator, but none that another operator made.
struct LibraryCall {
  c10::OperatorName op;
  std::vector<c10::IValue> arguments;
  std::vector<c10::IValue> results;

  /// Without "aten::".
  std::string name() const { return op.name.substr(op.name.rfind(':') + 1); }
  bool is_in_place() const { return op.name.ends_with('_') && !op.name.ends_with("__"); }
  /// False for one that only allocates, makes a view or reads metadata.
  bool computes() const;
};

/// The dense tensors among some values, those in lists too.
std::vector<at::Tensor> tensors_in(c10::ArrayRef<c10::IValue> values);

/// Reports each LibraryCall that this thread makes, or autograd makes for it, after it has
/// returned. One can live at a time.
class CallObserver {
 public:
  explicit CallObserver(std::function<void(const LibraryCall&)> report);
  CallObserver(const CallObserver&) = delete;
  CallObserver& operator=(const CallObserver&) = delete;
  ~CallObserver();

  /// Calls in its scope are not reported.
  struct Pause {
    Pause();
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;
    ~Pause();
  };

 private:
  at::CallbackHandle handle_;
};

}  // namespace tactus::test
