#include "text/readers/arrow/limits.h"

#include <arrow/array.h>
#include <arrow/extension_type.h>

#include <format>

#include "core/json_limits.h"
#include "core/strings.h"
#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

class CellMeter {
 public:
  void add(const arrow::Array& array, std::int64_t index) {
    using namespace arrow;
    if (array.IsNull(index)) return;
    // clang-format off
    switch (array.type_id()) {
      case Type::STRING:
      case Type::BINARY:            add_text<BinaryArray>(array, index); break;
      case Type::LARGE_STRING:
      case Type::LARGE_BINARY:      add_text<LargeBinaryArray>(array, index); break;
      case Type::STRING_VIEW:
      case Type::BINARY_VIEW:       add_text<BinaryViewArray>(array, index); break;
      case Type::FIXED_SIZE_BINARY: add_text<FixedSizeBinaryArray>(array, index); break;
      case Type::LIST:
      case Type::MAP:               add_list<ListArray>(array, index); break;
      case Type::LARGE_LIST:        add_list<LargeListArray>(array, index); break;
      case Type::LIST_VIEW:         add_list<ListViewArray>(array, index); break;
      case Type::LARGE_LIST_VIEW:   add_list<LargeListViewArray>(array, index); break;
      case Type::FIXED_SIZE_LIST:   add_list<FixedSizeListArray>(array, index); break;
      case Type::STRUCT:            add_members(static_cast<const StructArray&>(array), index); break;
      case Type::DICTIONARY:        add_entry(static_cast<const DictionaryArray&>(array), index); break;
      case Type::EXTENSION:         add(*static_cast<const ExtensionArray&>(array).storage(), index); break;
      default:                      break;
    }
    // clang-format on
  }

 private:
  static constexpr std::size_t kMostMebibytes = 64;

  void add_values(std::int64_t count) {
    if (count > kMostValuesInRecord - values_) {
      throw InputError(std::format("the cell has over {} values; split it into several rows",
                                   with_commas(kMostValuesInRecord)));
    }
    values_ += count;
  }

  void add_bytes(std::size_t count) {
    bytes_ += count;
    if (bytes_ <= kMostMebibytes << 20) return;
    throw InputError(std::format("the cell has over {} MiB of text; split it into several rows",
                                 kMostMebibytes));
  }

  template <class Texts>
  void add_text(const arrow::Array& array, std::int64_t index) {
    add_bytes(static_cast<const Texts&>(array).GetView(index).size());
  }

  template <class Lists>
  void add_list(const arrow::Array& array, std::int64_t index) {
    const auto& lists = static_cast<const Lists&>(array);
    add_values(lists.value_length(index));
    if (arrow::is_primitive(lists.values()->type_id())) return;
    for (std::int64_t i = 0; i < lists.value_length(index); ++i) {
      add(*lists.values(), lists.value_offset(index) + i);
    }
  }

  void add_members(const arrow::StructArray& structs, std::int64_t index) {
    add_values(structs.num_fields());
    for (int i = 0; i < structs.num_fields(); ++i) {
      add_bytes(structs.type()->field(i)->name().size());
      add(*structs.field(i), index);
    }
  }

  void add_entry(const arrow::DictionaryArray& codes, std::int64_t index) {
    add(*codes.dictionary(), codes.GetValueIndex(index));
  }

  std::int64_t values_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace

void check_cell_size(const arrow::Array& array, std::int64_t index) {
  CellMeter().add(array, index);
}

// A page or a record batch is unpacked whole, and may be all of the file.
std::int64_t unpacking_allowance(std::int64_t file_bytes) {
  constexpr std::int64_t kLeast = 512 << 20;
  constexpr std::int64_t kMostPacking = 32;
  return kLeast + (kMostPacking * file_bytes);
}

}  // namespace tactus::detail
