#pragma once

#include <filesystem>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace tactus::detail {

/// In config.json, the two classes of a head that has only the second as an output.
inline constexpr const char* kBinaryClassesKey = "tactus_classes";

/// The small files that come with weights, by their names in a Hugging Face folder: config.json
/// and the tokenizer's.
class ModelDescription {
 public:
  /// One of a model's small files, such as config.json.
  struct File {
    /// Where it was found, for messages.
    std::string origin;
    std::string contents;
  };

  /// These keep an earlier file of that name. Text becomes UTF-8 with LF, whatever it was saved as.
  void add_file(const std::string& name, const std::filesystem::path& path);
  void add(const std::string& name, File file) { files_.emplace(name, std::move(file)); }

  bool has(const std::string& name) const { return files_.contains(name); }
  const File& at(const std::string& name) const { return files_.at(name); }
  /// An empty object if there is no such file.
  nlohmann::json json(const std::string& name) const;
  /// The classes that config.json names or counts, in order. A head's names that leave out a
  /// number, or that its count contradicts, are an InputError.
  std::vector<std::string> labels() const;
  /// Those of kBinaryClassesKey, or none.
  std::vector<std::string> binary_classes() const;
  /// Whether the name of its class in transformers ends so, as in "TokenClassification".
  bool is_class(std::string_view ending) const;
  const std::map<std::string, File>& files() const { return files_; }

  /// Whether Tactus wrote the files, for a model that it trained.
  bool is_of_checkpoint = false;

 private:
  std::map<std::string, File> files_;
};

}  // namespace tactus::detail
