#include "core/installation.h"

#include "core/shared_library.h"

namespace tactus::detail {

const std::filesystem::path& library_folder() {
  static const std::filesystem::path folder = std::filesystem::weakly_canonical(
      file_that_defines(reinterpret_cast<const void*>(&library_folder)).parent_path());
  return folder;
}

std::filesystem::path installed_file(const std::filesystem::path& name) {
  return library_folder().parent_path() / name;
}

}  // namespace tactus::detail
