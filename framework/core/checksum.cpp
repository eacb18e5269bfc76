#include "core/checksum.h"

#include <xxhash.h>

#include <format>
#include <new>

namespace tactus::detail {
namespace {

XXH3_state_t* typed(void* state) { return static_cast<XXH3_state_t*>(state); }

}  // namespace

Checksum::Checksum()
    : state_(XXH3_createState(), [](void* state) { XXH3_freeState(typed(state)); }) {
  if (!state_) throw std::bad_alloc();
  XXH3_64bits_reset(typed(state_.get()));
}

Checksum& Checksum::add(std::string_view bytes) {
  XXH3_64bits_update(typed(state_.get()), bytes.data(), bytes.size());
  return *this;
}

std::string Checksum::hex() const {
  return std::format("{:016x}", XXH3_64bits_digest(typed(state_.get())));
}

}  // namespace tactus::detail
