#include "text/readers/arrow_file.h"

#include "core/environment.h"
#include "core/shared_library.h"
#include "tactus/core/files.h"

namespace tactus::detail {

ArrowContainer arrow_container_of(const std::filesystem::path& path) {
  if (!std::filesystem::is_regular_file(path)) return ArrowContainer::None;
  std::string head(8, '\0');
  head.resize(File(path, File::Mode::Read).read(head));
  if (head.starts_with("PAR1")) return ArrowContainer::Parquet;
  if (head.starts_with("ARROW1")) return ArrowContainer::File;
  return head.starts_with("\xFF\xFF\xFF\xFF") ? ArrowContainer::Stream : ArrowContainer::None;
}

std::unique_ptr<ArrowFile> ArrowFile::open(const std::filesystem::path& path) {
  if (!SharedLibrary::has_module("arrow")) fail_lacking("Apache Arrow", path.string());
  static const SharedLibrary library = SharedLibrary::arrow_module("arrow");
  return library.find<const ArrowModule>("tactus_arrow")->open(path);
}

}  // namespace tactus::detail
