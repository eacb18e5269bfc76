#include "datasets/images/image_pack.h"

#include <ATen/Parallel.h>

#include <chrono>
#include <format>

#include "core/checksum.h"
#include "core/progress_bar.h"
#include "core/strings.h"
#include "images/codecs/bitmap.h"
#include "tactus/core/errors.h"
#include "tactus/core/log.h"
#include "text/store/cache.h"

// A pack is the images' bytes end to end, an index in CBOR, and a footer of two numbers of 16
// digits: the index's checksum and its length.
namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

// Part of every pack's name. Raise it when the same files would give other entries.
constexpr int kPackVersion = 2;
constexpr std::size_t kFooterDigits = 16;

// The source's names, which the entries repeat, are part of it. The split is not, so that training
// and evaluation share a pack.
std::string pack_name(const ImageSource& source, const ImageDatasetOptions& options) {
  const fs::path& first = source.files.front();
  Checksum key;
  key.add(std::format("{} {} {}\n{}\n{}\n", kPackVersion, options.max_pixels, first.string(),
                      fs::absolute(first).string(), source.files.back().string()));
  if (source.kind == ImageSource::Kind::Table) {
    key.add(std::format("{} {}\n{}", options.has_labels, options.image.value_or(""),
                        options.label.value_or("")));
  }
  return key.hex() + ".images";
}

// `images` has the bytes of the last entries.
void check_images(const std::vector<std::string>& images, std::span<ImageEntry> entries,
                  std::int64_t max_pixels) {
  at::parallel_for(0, std::ssize(images), 1, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) {
      ImageEntry& entry = entries.last(images.size())[i];
      entry.checksum = checksum_of(images[i]);
      try {
        if (entry.problem.empty()) decode_bitmap(images[i], entry.name, max_pixels);
      } catch (const InputError& error) {
        entry.problem = error.what();
      }
    }
  });
}

}  // namespace

ImagePack::ImagePack(const ImageSource& source, const ImageDatasetOptions& options)
    : is_loose_(source.kind == ImageSource::Kind::Loose) {
  // A few files, as for a prediction, are not worth a place in the cache.
  constexpr std::size_t kFewFiles = 32;
  if (is_loose_ && source.files.size() <= kFewFiles) {
    scan(source, options, nullptr);
    return;
  }
  const std::string stamp = stamp_of(source.files);
  path_ = cache_folder(options.cache) / pack_name(source, options);
  const auto make = [&](const fs::path& partial) {
    const auto start = std::chrono::steady_clock::now();
    File out(partial, File::Mode::Overwrite);
    scan(source, options, is_loose_ ? nullptr : &out);
    write_index(stamp, out);
    out.sync();
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    log::info("Checked {} images in {:.2f} s, into {}", with_commas(std::ssize(entries_)),
              taken.count(), path_.string());
  };
  open_or_make(path_, [&] { return try_open(stamp); }, make);
}

void ImagePack::scan(const ImageSource& source, const ImageDatasetOptions& options, File* out) {
  constexpr std::int64_t kBytesAtOnce = 32 << 20;
  std::int64_t total = 0;
  for (const fs::path& file : source.files) total += static_cast<std::int64_t>(fs::file_size(file));
  ProgressBar bar("checking images", total);
  std::vector<std::string> waiting;
  std::int64_t read = 0;
  std::int64_t checked = 0;
  entries_.clear();
  notes_ = source.for_each_image(options, [&](ImageEntry entry, std::string bytes) {
    entry.offset = read;
    entry.size = std::ssize(bytes);
    read += entry.size;
    if (out != nullptr) out->write(bytes);
    entries_.push_back(std::move(entry));
    waiting.push_back(std::move(bytes));
    if (read - checked < kBytesAtOnce) return;
    check_images(std::exchange(waiting, {}), entries_, options.max_pixels);
    checked = read;
    bar.update(std::min(checked, total));
  });
  check_images(waiting, entries_, options.max_pixels);
}

void ImagePack::write_index(const std::string& stamp, File& out) const {
  nlohmann::json index = {{"stamp", stamp}, {"classes", notes_.classes}, {"strays", notes_.strays}};
  nlohmann::json& rows = index["entries"] = nlohmann::json::array();
  for (const auto& [name, path, label, problem, checksum, offset, size] : entries_) {
    rows.push_back({name, path, label, problem, checksum, offset, size});
  }
  std::string bytes;
  nlohmann::json::to_cbor(index, bytes);
  out.write(std::format("{}{}{:0{}}", bytes, checksum_of(bytes), bytes.size(), kFooterDigits));
}

bool ImagePack::try_open(const std::string& stamp) {
  if (!fs::exists(path_)) return false;
  file_ = std::make_unique<MappedFile>(path_);
  std::string_view bytes = file_->bytes();
  if (bytes.size() < 2 * kFooterDigits) return false;
  const std::string_view footer = bytes.substr(bytes.size() - (2 * kFooterDigits));
  bytes.remove_suffix(footer.size());
  const std::int64_t length = parse_integer(footer.substr(kFooterDigits)).value_or(-1);
  if (length < 0 || length > std::ssize(bytes)) return false;
  bytes.remove_prefix(bytes.size() - length);
  if (!footer.starts_with(checksum_of(bytes))) return false;

  const nlohmann::json index = nlohmann::json::from_cbor(bytes);
  if (index.at("stamp") != stamp) return false;
  notes_ = {index.at("classes"), index.at("strays")};
  entries_.clear();
  for (const nlohmann::json& row : index.at("entries")) {
    entries_.push_back({row[0], row[1], {}, row[3], row[4], row[5], row[6]});
    if (!row[2].is_null()) entries_.back().label = row[2].get<std::string>();
  }
  return true;
}

std::string ImagePack::bytes_of(const ImageEntry& entry) const {
  std::string bytes = is_loose_ ? read_file(entry.name)
                                : std::string(file_->bytes().substr(entry.offset, entry.size));
  if (checksum_of(bytes) == entry.checksum) return bytes;
  if (is_loose_) throw InputError(entry.name + ": the file has changed since the data was opened");
  throw InputError(std::format("{}: its copy in the cache is damaged; delete {} and run again",
                               entry.name, path_.string()));
}

}  // namespace tactus::detail
