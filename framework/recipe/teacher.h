#pragma once

#include "recipe/recipe.h"

namespace tactus::detail {

/// The model at `source`, as one of the student's task. The rows of its head follow `labels`.
/// `data` is what it will read, or null. Its matrices are lazy.
std::shared_ptr<Model> build_teacher(const Recipe& student, const std::vector<std::string>& labels,
                                     const Prompts& prompts,
                                     const std::optional<images::Preprocessing>& preprocessing,
                                     const std::shared_ptr<const Dataset>& data,
                                     const ModelSource& source);

}  // namespace tactus::detail
