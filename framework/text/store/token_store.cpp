#include "text/store/token_store.h"

#include <format>

#include "core/json.h"
#include "core/strings.h"
#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

constexpr std::size_t kWriteBytes = 1 << 20;
constexpr std::size_t kLengthDigits = 16;

template <class T>
std::string_view raw_bytes(std::span<const T> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

std::int64_t numbers_for(std::int64_t bytes) { return (bytes + 3) / 4; }

}  // namespace

TokenStore::TokenStore(std::filesystem::path path) : path_(std::move(path)), file_(path_) {
  constexpr std::size_t kLargestChecked = 256 << 20;
  std::string_view bytes = file_.bytes();
  const auto take_last = [&](std::size_t count) {
    if (count > bytes.size()) fail_damaged();
    const std::string_view last = bytes.substr(bytes.size() - count);
    bytes.remove_suffix(count);
    return last;
  };
  notes_ =
      parse_json_object(take_last(parse_integer(take_last(kLengthDigits)).value_or(-1)), path_);
  if (!notes_["samples"].is_number_unsigned() || notes_["bytes"] != bytes.size() ||
      (bytes.size() <= kLargestChecked && notes_["checksum"] != checksum_of(bytes))) {
    fail_damaged();
  }
  const std::string_view entries = take_last(notes_["samples"].get<std::size_t>() * sizeof(Entry));
  entries_ = {reinterpret_cast<const Entry*>(entries.data()), entries.size() / sizeof(Entry)};
  numbers_ = {reinterpret_cast<const std::int32_t*>(bytes.data()), bytes.size() / 4};
  for (const nlohmann::json& file : notes_["files"]) {
    if (!file.is_string()) fail_damaged();
    files_.push_back(std::make_shared<std::string>(file.get<std::string>()));
  }
}

void TokenStore::fail_damaged() const {
  throw InputError(path_.string() +
                   ": the tokenized data is damaged; delete it to have it made anew");
}

SampleView TokenStore::at(std::int64_t index) const {
  const Entry& entry = entries_[index];
  const std::int64_t length = entry.length;
  const std::int64_t tags = entry.second < 0 ? length : 0;
  if (entry.offset < 0 || length < 0 || entry.second > length || entry.details_bytes < 0 ||
      entry.offset > std::ssize(numbers_) - length - tags - numbers_for(entry.details_bytes)) {
    fail_damaged();
  }
  return {numbers_.subspan(entry.offset, length), numbers_.subspan(entry.offset + length, tags),
          std::max(entry.second, 0), entry.label,
          raw_bytes(numbers_.subspan(entry.offset + length + tags)).substr(0, entry.details_bytes)};
}

SampleOrigin TokenStore::origin(std::int64_t index) const {
  const Entry& entry = entries_[index];
  if (entry.file < 0 || entry.file >= std::ssize(files_)) fail_damaged();
  return {files_[entry.file], entry.line, index - entry.piece, entry.piece};
}

TokenStoreWriter::TokenStoreWriter(const std::filesystem::path& path)
    : file_(path, File::Mode::Overwrite),
      entry_file_(path.string() + "-entries", File::Mode::Overwrite) {}

TokenStoreWriter::~TokenStoreWriter() {
  std::error_code ignored;
  std::filesystem::remove(entry_file_.path(), ignored);
}

void TokenStoreWriter::add(const SampleView& sample, const SampleOrigin& origin) {
  if (files_.empty() || files_.back() != *origin.file) files_.push_back(*origin.file);
  const TokenStore::Entry entry{numbers_,
                                static_cast<std::int32_t>(sample.ids.size()),
                                sample.tags.empty() ? sample.second : -1,
                                sample.label,
                                static_cast<std::int32_t>(files_.size() - 1),
                                static_cast<std::int32_t>(sample.details.size()),
                                origin.line,
                                origin.piece};
  waiting_entries_ += raw_bytes(std::span(&entry, 1));
  waiting_numbers_.append(raw_bytes(sample.ids)).append(raw_bytes(sample.tags));
  const std::int64_t for_details = numbers_for(entry.details_bytes);
  waiting_numbers_.append(sample.details).append((4 * for_details) - entry.details_bytes, '\0');
  numbers_ += std::ssize(sample.ids) + std::ssize(sample.tags) + for_details;
  has_pieces_ |= origin.piece > 0;
  ++samples_;
  add_to_fingerprint(sample, fingerprint_);
  if (waiting_numbers_.size() >= kWriteBytes) flush();
}

void TokenStoreWriter::flush() {
  checksum_.add(waiting_numbers_);
  file_.write(waiting_numbers_);
  entry_file_.write(waiting_entries_);
  waiting_numbers_.clear();
  waiting_entries_.clear();
}

void TokenStoreWriter::finish(nlohmann::json notes) {
  if (numbers_ % 2 != 0) waiting_numbers_.append(4, '\0');  // aligns the entries
  flush();
  File entries(entry_file_.path(), File::Mode::Read);
  std::string buffer(kWriteBytes, '\0');
  while (const std::size_t count = entries.read(buffer)) {
    checksum_.add({buffer.data(), count});
    file_.write({buffer.data(), count});
  }
  notes.update({{"samples", samples_},
                {"files", files_},
                {"has_pieces", has_pieces_},
                {"bytes", file_.size()},
                {"checksum", checksum_.hex()},
                {"fingerprint", fingerprint_.hex()}});
  const std::string text = json_line(notes);
  file_.write(std::format("{}{:0{}}", text, text.size(), kLengthDigits));
  file_.sync();
}

void add_to_fingerprint(const SampleView& sample, Checksum& checksum) {
  checksum.add(raw_bytes(sample.ids)).add(raw_bytes(sample.tags)).add(sample.details);
  if (sample.label != 0) checksum.add(raw_bytes(std::span(&sample.label, 1)));
}

}  // namespace tactus::detail
