#pragma once

#include "tactus/core/errors.h"

namespace tactus::detail {

/// A c10::OutOfMemoryError of an algorithm or a callback, which the message names. Within a pass,
/// smaller microbatches may mend it.
class ComponentOutOfMemory : public Error {
 public:
  using Error::Error;
};

}  // namespace tactus::detail
