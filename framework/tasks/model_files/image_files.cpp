#include "tasks/model_files/image_files.h"

namespace tactus::tasks {

std::optional<images::Preprocessing> preprocessing_of(const Family& family,
                                                      const detail::ModelDescription& pretrained) {
  if (!family.reads_images()) return {};
  if (!pretrained.has(images::kPreprocessorFile)) return family.preprocessing({});
  return family.preprocessing(images::Preprocessing::from_json(
      pretrained.json(images::kPreprocessorFile), pretrained.at(images::kPreprocessorFile).origin,
      family.naming().model_type));
}

}  // namespace tactus::tasks
