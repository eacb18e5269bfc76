#include "ops/autocast.h"

#include <ATen/autocast_mode.h>

namespace tactus::ops {
namespace {

void set_autocast(c10::DeviceType device, Precision precision) {
  at::autocast::set_autocast_enabled(device, precision != Precision::Fp32);
  if (precision != Precision::Fp32) {
    at::autocast::set_autocast_dtype(device, scalar_type_of(precision));
  }
}

}  // namespace

AutocastScope::AutocastScope(c10::DeviceType device, Precision precision)
    : device_(device),
      previous_(current(device)),
      was_caching_(at::autocast::is_autocast_cache_enabled()) {
  set_autocast(device, precision);
  // A pass uses each weight once, and a cast that was cached without its gradient would be wrong.
  at::autocast::set_autocast_cache_enabled(false);
}

// NOLINTNEXTLINE(bugprone-exception-escape)
AutocastScope::~AutocastScope() {
  set_autocast(device_, previous_);
  at::autocast::set_autocast_cache_enabled(was_caching_);
}

Precision AutocastScope::current(c10::DeviceType device) {
  if (!at::autocast::is_autocast_enabled(device)) return Precision::Fp32;
  return at::autocast::get_autocast_dtype(device) == at::kHalf ? Precision::Fp16 : Precision::Bf16;
}

at::ScalarType scalar_type_of(Precision precision) {
  if (precision == Precision::Fp32) return at::kFloat;
  return precision == Precision::Fp16 ? at::kHalf : at::kBFloat16;
}

}  // namespace tactus::ops
