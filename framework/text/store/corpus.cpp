#include "text/store/corpus.h"

#include <format>

#include "core/checksum.h"
#include "core/json.h"
#include "core/strings.h"
#include "storage/bucket_files.h"
#include "tactus/core/errors.h"
#include "tactus/core/files.h"
#include "text/chats/chat_record.h"
#include "text/chats/preference_record.h"
#include "text/labels/labels.h"
#include "text/store/cache.h"

namespace tactus::detail {
namespace {

// Keeps every text until it is full, then every second, then every fourth.
class EvenSample {
 public:
  void add(std::string_view text) {
    constexpr std::size_t kLongest = 4000;
    while (!text.empty()) {
      const std::size_t length = text.size() <= kLongest ? text.size() : cut_point(text, kLongest);
      if (seen_++ % stride_ == 0) keep(text.substr(0, length));
      text.remove_prefix(length);
    }
  }

  std::vector<std::string> texts;

 private:
  void keep(std::string_view text) {
    constexpr std::size_t kMostBytes = 32 << 20;
    bytes_ += sizeof(std::string) + texts.emplace_back(text).size();
    if (bytes_ <= kMostBytes) return;
    std::vector<std::string> all = std::exchange(texts, {});
    bytes_ = 0;
    stride_ *= 2;
    for (std::size_t i = 0; i < all.size(); i += 2) {
      bytes_ += sizeof(std::string) + texts.emplace_back(std::move(all[i])).size();
    }
  }

  std::size_t bytes_ = 0;
  std::size_t seen_ = 0;
  std::size_t stride_ = 1;
};

bool has_documents(const TextDatasetOptions& source, const SampleTraits& samples) {
  return samples.predicts_next_token && source.is_running_text(samples);
}

// By its name or, where the file names its classes, also by its number.
bool has_label(const Row& row, const std::string& key) {
  if (label_key(row.label.is_string() ? row.label.get<std::string>() : row.label.dump()) == key) {
    return true;
  }
  return row.class_names && row.label.is_number_integer() && row.label >= 0 &&
         row.label < row.class_names->size() && label_key(row.class_names->at(row.label)) == key;
}

// A table is read with its labels, which may be what shows that it has no header.
std::vector<std::string> texts_of_record(const Row& row, const TextDatasetOptions& source) {
  return source.format == FileFormat::Preferences ? texts_of_preference(row)
                                                  : texts_of_chat(row, source.is_verbatim);
}

std::vector<std::string> sample_texts(const std::vector<TextDatasetOptions>& corpus,
                                      const SampleTraits& samples) {
  EvenSample sample;
  for (const TextDatasetOptions& source : corpus) {
    RowSpec spec = source.row_spec(samples);
    spec.may_cut_lines = true;
    spec.on_warning = [](const std::string&) {};  // tokenizing will give them
    if (spec.format != FileFormat::Table && !source.only_label) {
      spec.label.reset();
      spec.more_labels.clear();
    }
    read_source(source, samples, fetch_files(source.files), spec, [&](const Row& row) {
      if (row.is_chat) {
        for (const std::string& text : texts_of_record(row, source)) sample.add(text);
        return;
      }
      for (const nlohmann::json& text : row.texts) {
        // Going through a string visits the string itself.
        for (const nlohmann::json& part : text) {
          if (!part.is_string()) {
            row.fail("token ids need the tokenizer that made them, or tokenizer.type = \"ids\"");
          }
          sample.add(part.get_ref<const std::string&>());
        }
      }
    });
  }
  return std::move(sample.texts);
}

}  // namespace

void read_source(const TextDatasetOptions& source, const SampleTraits& samples,
                 const std::vector<std::filesystem::path>& files, const RowSpec& spec,
                 const RowVisitor& visit, const std::function<void(std::int64_t)>& on_progress) {
  const auto read = has_documents(source, samples) ? read_documents : read_rows;
  if (!source.only_label) {
    read(files, spec, visit, on_progress);
    return;
  }
  const std::string wanted = label_key(*source.only_label);
  bool has_any = false;
  const auto visit_if_wanted = [&](Row row) {
    if (!has_label(row, wanted)) return;
    has_any = true;
    visit(std::move(row));
  };
  read(files, spec, visit_if_wanted, on_progress);
  if (has_any) return;
  throw InputError(std::format("{}: only_label is {}, and no row has that in \"{}\"",
                               files.at(0).string(), excerpt(wanted), source.label.name));
}

std::string reading_key(const TextDatasetOptions& source, const SampleTraits& samples) {
  const RowSpec spec = source.row_spec(samples);
  nlohmann::json key = {static_cast<int>(spec.format), spec.members, source.delimiter.value_or(""),
                        spec.header ? nlohmann::json(*spec.header) : nlohmann::json()};
  std::vector<Column> columns = spec.texts;
  columns.push_back(spec.label.value_or(Column()));
  for (const Column& column : columns) key.push_back({column.name, column.number.has_value()});
  for (const std::filesystem::path& pattern : source.files) {
    key.push_back(std::filesystem::weakly_canonical(std::filesystem::absolute(pattern)).string());
  }
  for (const Column& column : spec.more_labels) {
    key.push_back({column.name, column.number.has_value()});
  }
  for (const Column& column : spec.kept) key.push_back({"kept", column.name});
  if (source.label_separator) key.push_back({"label_separator", *source.label_separator});
  if (source.only_label) key.push_back({"only_label", *source.only_label});
  if (source.stride) key.push_back({"stride", *source.stride});
  if (const auto named = source.chat.by_key(); !named.empty()) key.push_back(named);
  if (source.is_verbatim) key.push_back("verbatim");
  if (source.strings) key.push_back({"strings", *source.strings});
  if (source.lists) key.push_back({"lists", *source.lists});
  if (has_documents(source, samples)) key.push_back("documents");
  return json_line(key);
}

std::string learnt_from(const std::vector<TextDatasetOptions>& corpus, const SampleTraits& samples,
                        const std::string& settings,
                        const std::function<std::string(const std::vector<std::string>&)>& learn) {
  if (corpus.empty()) {
    throw InputError(
        "the weights come without their tokenizer, or with one of another type; name it in "
        "[tokenizer], as with tokenizer.vocab");
  }
  Checksum key;
  key.add(settings);
  for (const TextDatasetOptions& source : corpus) {
    key.add(reading_key(source, samples)).add(stamp_of(fetch_files(source.files)));
  }
  const std::filesystem::path file = cache_folder(corpus[0].cache) / (key.hex() + ".vocabulary");

  // Its checksum comes first.
  std::string learnt;
  const auto try_open = [&] {
    const std::string stored = std::filesystem::exists(file) ? read_file(file) : "";
    learnt = stored.substr(std::min(stored.size(), checksum_of("").size()));
    return stored.starts_with(checksum_of(learnt));
  };
  open_or_make(file, try_open, [&](const std::filesystem::path& partial) {
    learnt = learn(sample_texts(corpus, samples));
    File(partial, File::Mode::Overwrite).write(checksum_of(learnt) + learnt);
  });
  return learnt;
}

}  // namespace tactus::detail
