#pragma once

#include "tactus/pretrained/whole_weights.h"
#include "tactus/tasks/config.h"
#include "tactus/tasks/families.h"

// A family's rule for merging weights that model parallelism split. No model is built, and no
// config is read, until the rule is first asked.
namespace tactus::tasks {

/// Those of the backbone and of all the family's heads. A classifier has `classes` outputs.
detail::WholeWeights whole_weights_of(const Config& config, std::size_t classes);
/// The same for the model in config.json. It knows no weight if that is of no known family.
detail::WholeWeights whole_weights_of(const detail::ModelDescription& description,
                                      const Families& families);

}  // namespace tactus::tasks
