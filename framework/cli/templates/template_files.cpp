#include "cli/templates/template_files.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <format>

#include "core/installation.h"
#include "tactus/core/errors.h"
#include "tactus/core/files.h"

namespace tactus::detail {

std::filesystem::path template_path(const std::filesystem::path& name) {
  return installed_file("share/tactus/templates") / name;
}

std::string filled_template(const std::filesystem::path& file,
                            const std::map<std::string, std::string>& texts) {
  const std::string source = read_file(file);
  std::string filled;
  for (std::string_view rest = source; !rest.empty();) {
    const auto found =
        std::ranges::find_if(texts, [&](const auto& each) { return rest.starts_with(each.first); });
    filled += found != texts.end() ? std::string_view(found->second) : rest.substr(0, 1);
    rest.remove_prefix(found != texts.end() ? found->first.size() : 1);
  }
  return filled;
}

void write_new_files(const std::map<std::filesystem::path, std::string>& files) {
  for (const auto& [file, contents] : files) {
    if (std::filesystem::exists(std::filesystem::symlink_status(file))) {
      throw InputError(file.string() + " exists, so nothing was written; choose another name");
    }
  }
  for (const auto& [file, contents] : files) {
    if (file.has_parent_path()) create_folder(file.parent_path());
    // It fails if another process has made the file since.
    const int created = open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (created < 0) {
      throw Error(std::format("{}: cannot create: {}", file.string(), std::strerror(errno)));
    }
    close(created);
    File(file, File::Mode::Append).write(contents);
  }
}

}  // namespace tactus::detail
