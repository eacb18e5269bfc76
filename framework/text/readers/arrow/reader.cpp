#include <arrow/io/file.h>
#include <arrow/ipc/reader.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>

#include <algorithm>
#include <deque>
#include <format>
#include <mutex>

#include "core/strings.h"
#include "tactus/core/errors.h"
#include "tactus/core/files.h"
#include "text/readers/arrow/limits.h"
#include "text/readers/arrow/values.h"
#include "text/readers/arrow_file.h"

namespace tactus::detail {
namespace {

class ArrowReader final : public ArrowFile {
 public:
  explicit ArrowReader(const std::filesystem::path& path)
      : name_(path),
        allowance_(unpacking_allowance(File(path, File::Mode::Read).size())),
        pool_(pool_with(allowance_)),
        file_(take(arrow::io::ReadableFile::Open(name_, &pool_))) {
    arrow::ipc::IpcReadOptions options;
    options.memory_pool = &pool_;
    switch (arrow_container_of(path)) {
      case ArrowContainer::Parquet:
        open_parquet();
        break;
      case ArrowContainer::File:
        batches_ = take(arrow::ipc::RecordBatchFileReader::Open(file_, options));
        schema_ = batches_->schema();
        break;
      case ArrowContainer::Stream:
        stream_ = take(arrow::ipc::RecordBatchStreamReader::Open(file_, options));
        schema_ = stream_->schema();
        break;
      default:
        throw InputError(name_ +
                         ": expected a Parquet or Arrow file, not packed and not a pipe; in a "
                         "folder with other files, use a pattern such as *.parquet");
    }
  }

  std::vector<std::string> column_names() const override { return schema_->field_names(); }

  std::string metadata(const std::string& key) const override {
    const auto& all = schema_->metadata();
    return all ? all->Get(key).ValueOr("") : "";
  }

  void for_each_record(const std::vector<std::string>& columns, ArrowValues form,
                       const Visitor& visit,
                       const std::function<void(double)>& on_progress) override {
    for (const std::string& column : columns) {
      if (schema_->GetAllFieldIndices(column).size() == 1) continue;
      throw InputError(std::format("{}: two columns are named {}", name_, excerpt(column)));
    }
    for_each_batch(columns, [&](const arrow::RecordBatch& batch, double share_read) {
      for (std::int64_t index = 0; index < batch.num_rows(); ++index) {
        const std::int64_t row = ++rows_read_;
        nlohmann::ordered_json record = nlohmann::ordered_json::object();
        for (const std::string& column : columns) {
          try {
            check_cell_size(*batch.GetColumnByName(column), index);
            record[column] = json_at(*batch.GetColumnByName(column), index, form);
          } catch (const InputError& error) {
            throw InputError(
                std::format("{}:{}: {}: {}", name_, row, excerpt(column), error.what()));
          }
        }
        visit(std::move(record), row);
      }
      on_progress(share_read);
    });
  }

 private:
  using BatchVisitor = std::function<void(const arrow::RecordBatch&, double share_read)>;

  // The batches may have other columns too.
  void for_each_batch(const std::vector<std::string>& columns, const BatchVisitor& visit) {
    if (parquet_) {
      read_parquet(columns, visit);
    } else if (batches_) {
      const int count = batches_->num_record_batches();
      for (int i = 0; i < count; ++i) {
        visit(*checked(take(batches_->ReadRecordBatch(i))), (i + 1.0) / count);
      }
    } else {
      const auto size = static_cast<double>(take(file_->GetSize()));
      while (const auto batch = take(stream_->Next())) {
        visit(*checked(batch), static_cast<double>(take(file_->Tell())) / size);
      }
    }
  }

  // It is never destroyed, since Arrow's own threads may give a buffer back after the reader is
  // gone.
  static arrow::MemoryPool& pool_with(std::int64_t allowance) {
    static auto& pools = *new std::deque<arrow::CappedMemoryPool>;
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    arrow::MemoryPool* const whole = arrow::default_memory_pool();
    return pools.emplace_back(whole, whole->bytes_allocated() + allowance);
  }

  void check(const arrow::Status& status) const {
    if (status.ok()) return;
    if (status.IsOutOfMemory()) {
      throw InputError(std::format(
          "{}:{}: unpacking the cells from here on takes more memory than there is, or over {} "
          "MiB; split long cells into several rows, or save fewer rows to a record batch",
          name_, rows_read_ + 1, with_commas(allowance_ >> 20)));
    }
    throw InputError(std::format("{}: it cannot be read{}: {:.300}", name_,
                                 rows_read_ > 0 ? std::format(" after row {}", rows_read_) : "",
                                 status.message()));
  }

  template <class T>
  T take(arrow::Result<T> result) const {
    check(result.status());
    return result.MoveValueUnsafe();
  }

  // Arrow's own formats are used as they lie in the file, with any damaged offsets.
  std::shared_ptr<arrow::RecordBatch> checked(std::shared_ptr<arrow::RecordBatch> batch) const {
    check(batch->ValidateFull());
    return batch;
  }

  void open_parquet() {
    // Page by page, since a row group may be larger than memory.
    parquet::ReaderProperties pages(&pool_);
    pages.enable_buffered_stream();
    pages.set_page_checksum_verification(true);
    parquet::ArrowReaderProperties columns(/*use_threads=*/false);
    columns.set_pre_buffer(false);
    columns.set_arrow_extensions_enabled(true);
    parquet::arrow::FileReaderBuilder builder;
    check(builder.Open(file_, pages));
    parquet_ = take(builder.memory_pool(&pool_)->properties(columns)->Build());
    check(parquet_->GetSchema(&schema_));
  }

  static void add_leaves(const parquet::arrow::SchemaField& field, std::vector<int>& leaves) {
    if (field.is_leaf()) leaves.push_back(field.column_index);
    for (const parquet::arrow::SchemaField& child : field.children) add_leaves(child, leaves);
  }

  static std::int64_t rows_at_once(const parquet::RowGroupMetaData& group) {
    constexpr std::int64_t kBatchBytes = 4 << 20;
    constexpr std::int64_t kMostRows = 1024;
    const std::int64_t row_bytes =
        group.total_byte_size() / std::max<std::int64_t>(1, group.num_rows());
    const std::int64_t fitting = kBatchBytes / std::max<std::int64_t>(1, row_bytes);
    return std::clamp<std::int64_t>(std::min(fitting, group.num_rows()), 1, kMostRows);
  }

  void read_parquet(const std::vector<std::string>& columns, const BatchVisitor& visit) {
    std::vector<int> leaves;
    for (const parquet::arrow::SchemaField& field : parquet_->manifest().schema_fields) {
      if (std::ranges::count(columns, field.field->name()) > 0) add_leaves(field, leaves);
    }
    const auto footer = parquet_->parquet_reader()->metadata();
    for (int group = 0; group < footer->num_row_groups(); ++group) {
      const std::int64_t before = rows_read_;
      const std::int64_t at_once = rows_at_once(*footer->RowGroup(group));
      arrow::Status status = read_group(group, leaves, at_once, 0, visit);
      // Rows that repeat their values are far larger than the file says.
      if (status.IsOutOfMemory() && at_once > 1) {
        status = read_group(group, leaves, 1, rows_read_ - before, visit);
      }
      check(status);
    }
  }

  arrow::Status read_group(int group, const std::vector<int>& leaves, std::int64_t at_once,
                           std::int64_t skipped_batches, const BatchVisitor& visit) {
    const auto rows = static_cast<double>(parquet_->parquet_reader()->metadata()->num_rows());
    parquet_->set_batch_size(at_once);
    const auto batches = take(parquet_->GetRecordBatchReader({group}, leaves));
    for (const auto& batch : *batches) {
      if (!batch.ok()) return batch.status();
      if (skipped_batches-- > 0) continue;
      visit(**batch, static_cast<double>(rows_read_ + (*batch)->num_rows()) / rows);
    }
    return arrow::Status::OK();
  }

  std::string name_;
  std::shared_ptr<arrow::Schema> schema_;
  std::int64_t rows_read_ = 0;
  std::int64_t allowance_;
  arrow::MemoryPool& pool_;
  std::shared_ptr<arrow::io::ReadableFile> file_;
  /// One of these three is set.
  std::unique_ptr<parquet::arrow::FileReader> parquet_;
  std::shared_ptr<arrow::ipc::RecordBatchFileReader> batches_;
  std::shared_ptr<arrow::RecordBatchReader> stream_;
};

std::unique_ptr<ArrowFile> open_with_arrow(const std::filesystem::path& path) {
  return std::make_unique<ArrowReader>(path);
}

}  // namespace

extern "C" const ArrowModule tactus_arrow{open_with_arrow};

}  // namespace tactus::detail
