#pragma once

#include <functional>
#include <string>

#include "tactus/core/maps.h"

namespace tactus::detail {

/// Without what DistributedDataParallel and torch.compile add, and with LayerNorm's gamma and beta
/// as weight and bias.
std::string plain_name(const std::string& stored);

/// Gives each tensor the name that `own_name` makes of its plain name, and drops it if that is
/// empty. Two that get one name must be equal; otherwise it is an InputError about `source`.
TensorMap renamed(const TensorMap& stored, const std::string& source,
                  const std::function<std::string(const std::string&)>& own_name);

}  // namespace tactus::detail
