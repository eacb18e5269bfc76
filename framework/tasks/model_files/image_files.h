#pragma once

#include <optional>

#include "tactus/core/model_description.h"
#include "tactus/tasks/family.h"

// What a model's files say of its images.
namespace tactus::tasks {

/// How a model of this family, which begins with these files, wants its images. Nothing if it
/// reads text.
std::optional<images::Preprocessing> preprocessing_of(const Family& family,
                                                      const detail::ModelDescription& pretrained);

}  // namespace tactus::tasks
