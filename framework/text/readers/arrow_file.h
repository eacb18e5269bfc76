#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace tactus::detail {

/// `AsRecorded` gives back the JSON that a table was made from: a value of the JSON type is parsed,
/// and a struct lacks the null fields that its column has only for other rows.
enum class ArrowValues : std::uint8_t { AsStored, AsRecorded };

/// A file of Parquet, or of Arrow's stream or random-access format. Any fault is an InputError.
class ArrowFile {
 public:
  using Visitor = std::function<void(nlohmann::ordered_json record, std::int64_t row)>;

  /// Whether a regular file begins as one of those does.
  static bool is_one(const std::filesystem::path& path);

  explicit ArrowFile(const std::filesystem::path& path);
  ArrowFile(const ArrowFile&) = delete;
  ArrowFile& operator=(const ArrowFile&) = delete;
  ~ArrowFile();

  std::vector<std::string> column_names() const;
  /// A value of the schema's metadata, or nothing.
  std::string metadata(const std::string& key) const;

  /// Visits each row, from 1, as an object with these columns. Only a few megabytes of Parquet are
  /// in memory at a time, and one record batch of Arrow. `on_progress` gets the share that is read.
  void for_each_record(const std::vector<std::string>& columns, ArrowValues form,
                       const Visitor& visit, const std::function<void(double)>& on_progress);

 private:
  class Reader;

  std::unique_ptr<Reader> reader_;
};

}  // namespace tactus::detail
