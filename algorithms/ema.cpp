#include "tactus/algorithms/ema.h"

#include <cmath>

namespace tactus {

void EmaOptions::declare(OptionSet& options) {
  options.add("half_life", half_life, "How long old weights take to lose half of their share.")
      .above(0);
  options.add("start", start, "When averaging begins.");
  options.add("interval", interval, "How often to update the average. The half-life is the same.")
      .above(0);
}

double Ema::share_of_next(const Progress& progress, std::int64_t /*count*/,
                          const Timestamp& latest) const {
  return 1 - std::exp2(-progress.spans_since(latest, half_life_));
}

}  // namespace tactus
