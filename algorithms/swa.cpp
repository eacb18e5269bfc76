#include "tactus/algorithms/swa.h"

namespace tactus {

void SwaOptions::declare(OptionSet& options) {
  options.add("start", start, "When averaging begins.");
  options.add("interval", interval, "How often to add the weights to the mean.").above(0);
}

double Swa::share_of_next(const Progress& /*progress*/, std::int64_t count,
                          const Timestamp& /*latest*/) const {
  return 1 / static_cast<double>(count + 1);
}

}  // namespace tactus
