#include "text/readers/arrow/values.h"

#include <arrow/array.h>
#include <arrow/extension_type.h>
#include <arrow/scalar.h>
#include <arrow/util/float16.h>

#include "core/utf8.h"
#include "tactus/core/errors.h"
#include "text/chats/ordered_parser.h"

namespace tactus::detail {
namespace {

using nlohmann::ordered_json;

/// An element of an array whose class its type has shown.
struct Element {
  const arrow::Array& array;
  std::int64_t index;
  ArrowValues form;

  template <class Array>
  const Array& in() const {
    return static_cast<const Array&>(array);
  }

  template <class Array>
  ordered_json number() const {
    return in<Array>().Value(index);
  }

  // Old writers store text as bytes.
  template <class Array>
  ordered_json text(bool may_be_bytes = false) const {
    const std::string_view bytes = in<Array>().GetView(index);
    if (may_be_bytes && form == ArrowValues::WithBytes) {
      return ordered_json::binary(std::vector<std::uint8_t>(bytes.begin(), bytes.end()));
    }
    if (may_be_bytes && find_invalid_utf8(bytes) != std::string::npos) {
      return ordered_json::binary({});
    }
    check_utf8(bytes);
    return bytes;
  }

  template <class Array>
  ordered_json list() const {
    const auto& lists = in<Array>();
    ordered_json items = ordered_json::array();
    for (std::int64_t i = 0; i < lists.value_length(index); ++i) {
      items.push_back(json_at(*lists.values(), lists.value_offset(index) + i, form));
    }
    return items;
  }

  ordered_json object() const {
    const auto& structs = in<arrow::StructArray>();
    ordered_json members = ordered_json::object();
    for (int i = 0; i < structs.num_fields(); ++i) {
      const std::string& name = array.type()->field(i)->name();
      check_utf8(name);
      ordered_json value = json_at(*structs.field(i), index, form);
      // A template may ask whether a field is defined, but expects a `content`.
      if (form == ArrowValues::AsRecorded && value.is_null() && name != "content") continue;
      members[name] = std::move(value);
    }
    return members;
  }

  ordered_json looked_up() const {
    const auto& codes = in<arrow::DictionaryArray>();
    return json_at(*codes.dictionary(), codes.GetValueIndex(index), form);
  }

  ordered_json unwrapped() const {
    const auto& extension = in<arrow::ExtensionArray>();
    ordered_json stored = json_at(*extension.storage(), index, form);
    const bool is_json = extension.extension_type()->extension_name() == "arrow.json";
    if (form != ArrowValues::AsRecorded || !is_json || !stored.is_string()) return stored;
    return OrderedParser().parse(stored.get_ref<const std::string&>(), "a value of type JSON");
  }

  ordered_json printed() const {
    const auto scalar = array.GetScalar(index);
    if (!scalar.ok()) throw InputError(scalar.status().message());
    return (*scalar)->ToString();
  }
};

}  // namespace

ordered_json json_at(const arrow::Array& array, std::int64_t index, ArrowValues form) {
  using namespace arrow;
  if (array.IsNull(index)) return nullptr;
  const Element element{array, index, form};
  // clang-format off
  switch (array.type_id()) {
    case Type::BOOL:            return element.number<BooleanArray>();
    case Type::INT8:            return element.number<Int8Array>();
    case Type::INT16:           return element.number<Int16Array>();
    case Type::INT32:           return element.number<Int32Array>();
    case Type::INT64:           return element.number<Int64Array>();
    case Type::UINT8:           return element.number<UInt8Array>();
    case Type::UINT16:          return element.number<UInt16Array>();
    case Type::UINT32:          return element.number<UInt32Array>();
    case Type::UINT64:          return element.number<UInt64Array>();
    case Type::FLOAT:           return element.number<FloatArray>();
    case Type::DOUBLE:          return element.number<DoubleArray>();
    case Type::STRING:          return element.text<StringArray>();
    case Type::LARGE_STRING:    return element.text<LargeStringArray>();
    case Type::STRING_VIEW:     return element.text<StringViewArray>();
    case Type::BINARY:          return element.text<BinaryArray>(/*may_be_bytes=*/true);
    case Type::LARGE_BINARY:    return element.text<LargeBinaryArray>(/*may_be_bytes=*/true);
    case Type::BINARY_VIEW:     return element.text<BinaryViewArray>(/*may_be_bytes=*/true);
    case Type::LIST:            return element.list<ListArray>();
    case Type::LARGE_LIST:      return element.list<LargeListArray>();
    case Type::FIXED_SIZE_LIST: return element.list<FixedSizeListArray>();
    case Type::MAP:             return element.list<MapArray>();
    case Type::STRUCT:          return element.object();
    case Type::DICTIONARY:      return element.looked_up();
    case Type::EXTENSION:       return element.unwrapped();
    case Type::HALF_FLOAT:
      return util::Float16::FromBits(element.in<HalfFloatArray>().Value(index)).ToDouble();
    default:                    return element.printed();
  }
  // clang-format on
}

}  // namespace tactus::detail
