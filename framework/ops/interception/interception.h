#pragma once

#include <c10/core/DispatchKeySet.h>
#include <c10/core/impl/LocalDispatchKeySet.h>

namespace torch {
class Library;
}

// A model calls LibTorch's random functions, dropout and batch norm directly, so the dispatcher is
// the one place where a run can have a say in them. All other operations pass through at no cost.
namespace tactus::ops {

/// It comes before autocast and autograd, and only PyTorch's own tests use it.
inline constexpr c10::DispatchKey kInterceptionKey = c10::DispatchKey::TESTING_ONLY_GenericMode;

/// For handing a call on to LibTorch.
inline c10::DispatchKeySet after_interception(c10::DispatchKeySet keys) {
  return keys & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER, kInterceptionKey);
}

/// Intercepts this thread's calls while it lives.
class Interception {
 public:
  Interception();

 private:
  c10::impl::IncludeDispatchKeyGuard guard_{kInterceptionKey};
};

void intercept_random_functions(torch::Library& aten);
void intercept_dropout(torch::Library& aten);
void intercept_batch_norm(torch::Library& aten);

}  // namespace tactus::ops
