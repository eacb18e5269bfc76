#pragma once

#include <map>
#include <string>
#include <vector>

#include "tactus/config/option_types.h"

namespace tactus {

class Dataset;

namespace tasks {

/// How much each class counts in the training loss. At most one of these is set.
struct ClassWeights {
  std::vector<double> in_order;
  /// A class that is left out has the weight 1.
  std::map<std::string, double> by_name;
  /// So that each class weighs the same in the training data as a whole.
  bool is_balanced = false;

  /// A weight for each class, or none if they are alike. A multi-label class is weighed against the
  /// rows that lack it. Without `train_data` there is nothing to balance.
  std::vector<double> of(const std::vector<std::string>& classes, bool is_multi_label,
                         const Dataset* train_data) const;
};

}  // namespace tasks

namespace detail {
TACTUS_DECLARE_OPTION_TYPE(tasks::ClassWeights);
}

}  // namespace tactus
