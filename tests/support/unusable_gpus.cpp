// On a machine whose GPU this build cannot use, the suite asks for the CPU as a user would.
#include "support/libtorch.h"

#include <catch2/reporters/catch_reporter_event_listener.hpp>
#include <catch2/reporters/catch_reporter_registrars.hpp>
#include <cstdlib>

#include "ops/gpu.h"

namespace tactus::test {
namespace {

struct HideUnusableGpus : Catch::EventListenerBase {
  using EventListenerBase::EventListenerBase;

  void testRunStarting(const Catch::TestRunInfo& /*run*/) override {
    if (ops::gpu_count() == 0) setenv("CUDA_VISIBLE_DEVICES", "", /*replace=*/1);
  }
};

}  // namespace

CATCH_REGISTER_LISTENER(HideUnusableGpus)

}  // namespace tactus::test
