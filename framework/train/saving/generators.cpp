#include "train/saving/generators.h"

#include <format>

#include "ops/generator.h"
#include "train/setup/batching.h"

namespace tactus::detail {
namespace {

std::map<std::string, c10::Device> generators_of(const RunContext& run) {
  // The processes of a tensor group must draw alike.
  const int rank = run.data.mesh.data->rank();
  const std::string suffix = rank == 0 ? "" : std::format("/rank-{}", rank);
  std::map<std::string, c10::Device> generators = {{"generator/cpu" + suffix, c10::kCPU}};
  if (!run.data.device.is_cpu()) generators.emplace("generator/cuda" + suffix, run.data.device);
  return generators;
}

}  // namespace

TensorMap generator_states(const RunContext& run) {
  TensorMap states;
  for (const auto& [name, device] : generators_of(run)) states[name] = ops::generator_state(device);
  return states;
}

void restore_generators(const RunContext& run, const TensorMap& saved) {
  const RandomKey streams = RandomKey(run.setup.run.seed)[kGeneratorStream];
  const RandomKey stream = streams[run.data.clock.now().batch][run.data.mesh.data->rank()];
  for (const auto& [name, device] : generators_of(run)) {
    if (saved.contains(name)) {
      ops::set_generator_state(device, saved.at(name));
    } else {
      ops::seed_generator(device, stream.bits());
    }
  }
}

}  // namespace tactus::detail
