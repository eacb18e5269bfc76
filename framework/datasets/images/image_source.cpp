#include "datasets/images/image_source.h"

#include <format>

#include "core/strings.h"
#include "images/codecs/bitmap.h"
#include "tactus/core/errors.h"
#include "tactus/core/files.h"
#include "text/readers/arrow_file.h"
#include "text/readers/streams.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

// Enough for any format's signature.
constexpr std::size_t kSignatureBytes = 256;

bool is_named(const fs::path& file, const std::vector<std::string>& patterns) {
  return matches_any(patterns, to_lower(file.filename().string()));
}

// Such a file is a sample that the user counts on, whatever has become of it.
bool is_named_as_image(const fs::path& file) {
  static const std::vector<std::string> names = {
      "*.jp[eg]", "*.jpeg", "*.jfif",    "*.png",    "*.gif", "*.bmp",      "*.webp", "*.tif",
      "*.tiff",   "*.avif", "*.hei[cf]", "*.jp2",    "*.jxl", "*.p[bgpn]m", "*.tga",  "*.exr",
      "*.svg",    "*.psd",  "*.dng",     "*.cr[23]", "*.nef", "*.dcm"};
  return is_named(file, names);
}

bool is_in_hidden_folder(const fs::path& member) {
  return std::ranges::any_of(member.parent_path(), [](const fs::path& folder) {
    return folder.native().starts_with('.') && folder != "." && folder != "..";
  });
}

// Returns whether there may be more.
bool append_from(const ByteSource& source, std::size_t count, std::string& bytes) {
  const std::size_t before = bytes.size();
  bytes.resize(before + count);
  bytes.resize(before + source(std::span(bytes).subspan(before)));
  return bytes.size() == before + count;
}

class FileSorter {
 public:
  FileSorter(std::int64_t max_pixels, const ImageSource::Visitor& visit)
      // Even raw, a pixel has no more than four channels of two bytes.
      : most_bytes_((8 * max_pixels) + (16 << 20)), visit_(visit) {}

  void add(ImageEntry entry, const ByteSource& source) {
    std::string bytes;
    bool has_more = append_from(source, kSignatureBytes, bytes);
    if (image_format_of(bytes).empty() && !is_named_as_image(entry.path)) {
      notes.strays.push_back(entry.name);
      return;
    }
    while (has_more && bytes.size() <= most_bytes_) {
      has_more = append_from(source, std::min<std::size_t>(3 * bytes.size(), 1 << 24), bytes);
    }
    if (has_more) {
      entry.problem = entry.name + ": the file is larger than any image within max_pixels";
      bytes.clear();
    }
    visit_(std::move(entry), std::move(bytes));
  }

  void add_link(const Stream& link) const {
    if (!is_named_as_image(link.member) || is_in_hidden_folder(link.member)) return;
    visit_({.name = link.name,
            .path = link.member,
            .problem = link.name + ": it is a link; pack with tar -h --hard-dereference"},
           {});
  }

  SourceNotes notes;

 private:
  std::size_t most_bytes_;
  const ImageSource::Visitor& visit_;
};

}  // namespace

void refuse_broken_links(const fs::path& folder) {
  for (const fs::directory_entry& entry :
       fs::recursive_directory_iterator(folder, fs::directory_options::skip_permission_denied)) {
    if (!entry.is_symlink() || !is_named_as_image(entry)) continue;
    const fs::path inside = entry.path().lexically_relative(folder);
    if (is_in_hidden_folder(inside / "") || entry.exists()) continue;
    throw InputError(entry.path().string() + ": it is a link to a file that is not there");
  }
}

ImageSource::Kind ImageSource::kind_of(const fs::path& file, bool by_content) {
  static const std::vector<std::string> tars = {"*.tar", "*.tar.*", "*.tgz", "*.tzst"};
  static const std::vector<std::string> tables = {"*.parquet", "*.arrow"};
  if (is_named(file, tars)) return Kind::Tar;
  if (is_named(file, tables)) return Kind::Table;
  if (!by_content || is_named_as_image(file)) return Kind::Loose;
  if (arrow_container_of(file) != ArrowContainer::None) return Kind::Table;
  std::string head(kSignatureBytes, '\0');
  head.resize(File(file, File::Mode::Read).read(head));
  if (head.starts_with("PK\3\4")) {
    throw InputError(file.string() + ": zip is not read; unpack it, or make a tar of it");
  }
  return image_format_of(head).empty() ? Kind::Tar : Kind::Loose;
}

SourceNotes ImageSource::for_each_image(const ImageDatasetOptions& options,
                                        const Visitor& visit) const {
  if (kind == Kind::Table) return read_image_table(files.at(0), options, visit);
  FileSorter sorter(options.max_pixels, visit);
  const auto add_member = [&](const Stream& member) {
    if (member.member.empty()) {
      throw InputError(member.name + ": expected a JPEG, a PNG, a tar archive or Parquet");
    }
    if (is_in_hidden_folder(member.member)) return;
    sorter.add({.name = member.name, .path = member.member}, member.read);
  };
  for (const fs::path& path : files) {
    File file(path, File::Mode::Read);
    const ByteSource read = std::bind_front(&File::read, &file);
    if (kind == Kind::Loose) {
      sorter.add({.name = path, .path = fs::absolute(path)}, read);
    } else {
      for_each_stream({path, {}, read}, add_member,
                      std::bind_front(&FileSorter::add_link, &sorter));
    }
  }
  return sorter.notes;
}

}  // namespace tactus::detail
