#pragma once

#include <memory>

#include "tactus/images/preprocessing.h"
#include "tactus/train/model.h"

namespace tactus::detail {

/// A model that takes its student's batches, whose pixels it resizes and normalises to be its own.
std::shared_ptr<Model> with_converted_pixels(std::shared_ptr<Model> teacher,
                                             const images::Preprocessing& own,
                                             const images::Preprocessing& of_student);

}  // namespace tactus::detail
