#pragma once

#include <deque>

#include "core/byte_reader.h"
#include "formats/pickled.h"

namespace tactus::detail {

/// One pickle of protocol 2 to 5. Reading it imports and calls nothing.
class Pickle {
 public:
  /// Takes the pickle from the front of `bytes`, which must outlive it. Throws Malformed.
  explicit Pickle(ByteReader& bytes);
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;

  const Pickled& root() const { return *root_; }
  const std::deque<Pickled>& values() const { return values_; }

 private:
  std::deque<Pickled> values_;
  const Pickled* root_;
};

}  // namespace tactus::detail
