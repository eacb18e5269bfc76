#include "ops/interception/interception.h"

#include <torch/library.h>

#include <mutex>

namespace tactus::ops {
namespace {

// Never destroyed, since that would take the kernels away from a thread that is still running.
torch::Library& lasting_library(const char* space) {
  return *new torch::Library(torch::Library::IMPL, space, kInterceptionKey, __FILE__, __LINE__);
}

}  // namespace

Interception::Interception() {
  static std::once_flag registered;
  std::call_once(registered, [] {
    lasting_library("_").fallback(torch::CppFunction::makeFallthrough());
    torch::Library& aten = lasting_library("aten");
    intercept_random_functions(aten);
    intercept_dropout(aten);
    intercept_batch_norm(aten);
  });
}

}  // namespace tactus::ops
