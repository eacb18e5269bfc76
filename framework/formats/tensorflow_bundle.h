#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "weights/tensor_layout.h"

namespace tactus::detail {

/// A TensorFlow checkpoint: PREFIX.index, which says where each variable lies in the files
/// PREFIX.data-N-of-M.
class TensorFlowBundle {
 public:
  struct Variable {
    std::string name;
    TensorLayout layout;
    std::uint64_t shard;
    std::uint64_t offset;
    std::uint32_t checksum;
  };

  static bool is_index(const std::filesystem::path& file);

  explicit TensorFlowBundle(std::filesystem::path index);

  /// Those that hold numbers.
  const std::vector<Variable>& variables() const { return variables_; }
  /// Throws an InputError unless the variables lie in their files without overlapping.
  void check_extents() const;
  /// Fills `out`, which has the variable's size, and verifies the checksum.
  void read(const Variable& variable, std::span<char> out) const;

 private:
  void add_entry(std::string_view key, std::string_view value);
  std::filesystem::path data_file(std::uint64_t shard) const;

  std::filesystem::path index_;
  std::uint64_t shards_ = 0;
  std::vector<Variable> variables_;
};

}  // namespace tactus::detail
