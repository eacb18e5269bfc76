#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace tactus::detail {

enum class ArrowContainer : std::uint8_t { None, Parquet, File, Stream };

/// What a regular file's first bytes say that it is.
ArrowContainer arrow_container_of(const std::filesystem::path& path);

/// `AsRecorded` gives back the JSON that a table was made from: a value of the JSON type is parsed,
/// and a struct lacks the null fields that its column has only for other rows. Those two take
/// bytes for text where they can, and otherwise leave them out; `WithBytes` keeps them.
enum class ArrowValues : std::uint8_t { AsStored, AsRecorded, WithBytes };

/// A file of Parquet, or of Arrow's stream or random-access format. Any fault is an InputError.
class ArrowFile {
 public:
  using Visitor = std::function<void(nlohmann::ordered_json record, std::int64_t row)>;

  /// Loads the module in arrow/, and with it Apache Arrow.
  static std::unique_ptr<ArrowFile> open(const std::filesystem::path& path);

  ArrowFile() = default;
  ArrowFile(const ArrowFile&) = delete;
  ArrowFile& operator=(const ArrowFile&) = delete;
  virtual ~ArrowFile() = default;

  virtual std::vector<std::string> column_names() const = 0;
  /// A value of the schema's metadata, or nothing.
  virtual std::string metadata(const std::string& key) const = 0;

  /// Visits each row, from 1, as an object with these columns. Only a few megabytes of Parquet are
  /// in memory at a time, and one record batch of Arrow. `on_progress` gets the share that is read.
  virtual void for_each_record(const std::vector<std::string>& columns, ArrowValues form,
                               const Visitor& visit,
                               const std::function<void(double)>& on_progress) = 0;
};

/// The module exports one as `tactus_arrow`.
struct ArrowModule {
  std::unique_ptr<ArrowFile> (*open)(const std::filesystem::path& path);
};

}  // namespace tactus::detail
