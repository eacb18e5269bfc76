#pragma once

#include <set>

#include "formats/torch_file.h"
#include "interop/import/source.h"

// What PyTorch's modules and optimizers put in a file.
namespace tactus::detail {

/// The tensors among a dict's values.
TensorMap read_state_dict(TorchFile& file, const Pickled& state_dict);

/// Adam's moments from an optimizer's state_dict(). Empty if it is of another optimizer.
std::optional<AdamState> read_adam_state(TorchFile& file, const Pickled& optimizer,
                                         const Pickled& state_dict);

/// A step count or the like: a number, or a tensor of one. An absurd one is an InputError.
std::optional<std::int64_t> count_in(TorchFile& file, const Pickled& value);

/// The members of a dict that are not among `known`.
nlohmann::json other_members(const Pickled& dict, const std::set<std::string_view>& known);

}  // namespace tactus::detail
