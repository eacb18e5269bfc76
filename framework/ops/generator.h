#pragma once

#include <ATen/Context.h>
#include <ATen/core/Tensor.h>

#include <mutex>

#include "ops/interception/own_generator.h"
#include "ops/interception/sample_dropout.h"

// The generators that models and the GPU's attention draw from.
namespace tactus::ops {

inline at::Generator generator_of(c10::Device device) {
  const std::optional<at::Generator>& own = OwnGenerator::current();
  return device.is_cpu() && own ? *own : at::globalContext().defaultGenerator(device);
}

inline at::Tensor generator_state(c10::Device device) {
  at::Generator generator = generator_of(device);
  const std::scoped_lock lock(generator.mutex());
  return generator.get_state();
}

inline void set_generator_state(c10::Device device, const at::Tensor& state) {
  at::Generator generator = generator_of(device);
  const std::scoped_lock lock(generator.mutex());
  generator.set_state(state);
}

inline void seed_generator(c10::Device device, std::uint64_t seed) {
  at::Generator generator = generator_of(device);
  const std::scoped_lock lock(generator.mutex());
  generator.set_current_seed(seed);
}

/// Puts a device's generator back at the end of the scope. Dropout within it draws from that.
class GeneratorScope {
 public:
  explicit GeneratorScope(c10::Device device) : device_(device), state_(generator_state(device)) {}
  GeneratorScope(const GeneratorScope&) = delete;
  GeneratorScope& operator=(const GeneratorScope&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): the generator accepts the state that it gave
  ~GeneratorScope() { set_generator_state(device_, state_); }

 private:
  c10::Device device_;
  at::Tensor state_;
  SampleDropout suspended_;
};

}  // namespace tactus::ops
