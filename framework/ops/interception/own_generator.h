#pragma once

#include <ATen/core/Generator.h>

#include <optional>

#include "ops/interception/interception.h"

namespace tactus::ops {

/// While it lives, this thread's random functions on the CPU draw from a generator that no other
/// thread sees, in place of LibTorch's.
class OwnGenerator {
 public:
  explicit OwnGenerator(at::Generator generator);
  explicit OwnGenerator(std::uint64_t seed);
  OwnGenerator(const OwnGenerator&) = delete;
  OwnGenerator& operator=(const OwnGenerator&) = delete;
  ~OwnGenerator();

  /// The innermost one of this thread.
  static const std::optional<at::Generator>& current();

 private:
  Interception interception_;
  std::optional<at::Generator> outer_;
};

}  // namespace tactus::ops
