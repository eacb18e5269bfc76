#include "weights/weight_names.h"

#include <ATen/core/Tensor.h>

#include <format>

#include "core/strings.h"
#include "tactus/core/errors.h"
#include "weights/lazy_tensor.h"

namespace tactus::detail {

std::string plain_name(const std::string& stored) {
  std::vector<std::string> parts = split(stored, '.');
  std::erase(parts, "_orig_mod");
  while (parts.size() > 1 && parts.front() == "module") parts.erase(parts.begin());
  if (parts.size() > 1 && parts[parts.size() - 2] == "LayerNorm") {
    if (parts.back() == "gamma") parts.back() = "weight";
    if (parts.back() == "beta") parts.back() = "bias";
  }
  return join(parts, ".");
}

TensorMap renamed(const TensorMap& stored, const std::string& source,
                  const std::function<std::string(const std::string&)>& own_name) {
  TensorMap result;
  std::map<std::string, std::string> origins;
  for (const auto& [name, tensor] : stored) {
    const std::string own = own_name(plain_name(name));
    if (own.empty()) continue;
    origins.emplace(own, name);
    if (result.emplace(own, tensor).second || have_equal_values(result[own], tensor)) continue;
    throw InputError(std::format("{}: {} and {} differ, and only tied ones are supported", source,
                                 origins[own], name));
  }
  return result;
}

}  // namespace tactus::detail
