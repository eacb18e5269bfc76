// The index is a LevelDB table. Its first key is empty and holds a BundleHeaderProto; each other
// is a variable's name and holds a BundleEntryProto (tensorflow/core/protobuf/tensor_bundle.proto).
#include "formats/tensorflow_bundle.h"

#include <crc32c/crc32c.h>

#include <format>
#include <functional>
#include <map>

#include "core/byte_reader.h"
#include "core/mapped_file.h"
#include "formats/protobuf.h"
#include "tactus/core/errors.h"
#include "tactus/core/files.h"

namespace tactus::detail {
namespace {

constexpr std::string_view kTableMagic = "\x57\xfb\x80\x8b\x24\x75\x47\xdb";
constexpr std::size_t kFooterBytes = 48;
constexpr std::size_t kMostVariables = 100'000;
constexpr std::size_t kLongestKey = 1024;
// A field of two bytes takes some fifty once it is parsed.
constexpr std::size_t kLongestEntry = 4 << 20;

enum HeaderField : std::uint8_t { ShardCount = 1, Endianness = 2 };
enum EntryField : std::uint8_t { Dtype = 1, Shape, ShardId, Offset, Size, Crc, Slices };

bool has_checksum([[maybe_unused]] std::string_view bytes, [[maybe_unused]] std::uint32_t stored) {
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
  return true;  // a fuzzer would never get past it
#else
  return std::rotr(crc32c::Crc32c(bytes.data(), bytes.size()), 15) + 0xA282EAD8U == stored;
#endif
}

// Takes a block's offset and size from `handle`.
std::string_view block_at(std::string_view table, ByteReader& handle) {
  ByteReader reader(table);
  reader.take(handle.varint());
  const std::string_view block = reader.take(handle.varint());
  const auto compression = reader.number<std::uint8_t>();
  if (!has_checksum({block.data(), block.size() + 1}, reader.number<std::uint32_t>())) {
    throw Malformed("a block does not match its checksum");
  }
  if (compression != 0) throw Malformed("it is compressed, as only TensorFlow 1.1 wrote them");
  return block;
}

void for_each_entry(std::string_view block,
                    const std::function<void(std::string_view, std::string_view)>& visit) {
  // A list of places to search from ends the block, followed by its length.
  const std::size_t tail = std::min<std::size_t>(block.size(), 4);
  const std::uint64_t restarts =
      ByteReader(block.substr(block.size() - tail)).number<std::uint32_t>();
  ByteReader entries(ByteReader(block).take(block.size() - (4 * (restarts + 1))));
  std::string key;
  while (!entries.rest().empty()) {
    const std::uint64_t shared = entries.varint();
    const std::uint64_t own = entries.varint();
    const std::uint64_t value_size = entries.varint();
    if (shared > key.size() || own > kLongestKey - shared) throw Malformed("a name is impossible");
    key.resize(shared);
    key += entries.take(own);
    visit(key, entries.take(value_size));
  }
}

}  // namespace

bool TensorFlowBundle::is_index(const std::filesystem::path& file) {
  return MappedFile(file).bytes().ends_with(kTableMagic);
}

TensorFlowBundle::TensorFlowBundle(std::filesystem::path index) : index_(std::move(index)) {
  const MappedFile file(index_);
  const std::string_view table = file.bytes();
  try {
    if (table.size() < kFooterBytes || !table.ends_with(kTableMagic)) {
      throw Malformed("it ends early");
    }
    ByteReader footer(table.substr(table.size() - kFooterBytes));
    block_at(table, footer);  // of metadata, which bundles leave empty
    std::size_t visited = 0;
    for_each_entry(block_at(table, footer), [&](std::string_view, std::string_view place) {
      ByteReader handle(place);
      const std::string_view block = block_at(table, handle);
      visited += block.size();
      if (visited > table.size()) throw Malformed("its blocks overlap");
      for_each_entry(block, std::bind_front(&TensorFlowBundle::add_entry, this));
    });
  } catch (const Malformed& error) {
    throw InputError(
        std::format("{}: not a valid TensorFlow index: {}", index_.string(), error.what()));
  }
}

void TensorFlowBundle::add_entry(std::string_view key, std::string_view value) {
  if (value.size() > kLongestEntry) throw Malformed("an entry is longer than 4 MiB");
  const ProtobufMessage entry(value);
  if (key.empty()) {
    shards_ = entry.number(ShardCount);
    if (entry.number(Endianness) != 0) throw Malformed("it is from a big-endian machine");
    return;
  }
  // The parts of a partitioned variable have keys that begin so, and its own entry comes later.
  if (key.front() == '\0') return;
  if (!entry.repeated(Slices).empty()) throw Malformed(std::format("{} is partitioned", key));
  TensorLayout layout{element_type(&ElementType::tensorflow, entry.number(Dtype))};
  if (layout.type == nullptr) return;
  const ProtobufMessage shape(entry.bytes(Shape));
  for (const std::string_view dimension : shape.repeated(2)) {
    layout.shape.push_back(static_cast<std::int64_t>(ProtobufMessage(dimension).number(1)));
  }
  if (static_cast<std::uint64_t>(layout.byte_count()) != entry.number(Size) ||
      entry.number(ShardId) >= shards_) {
    throw Malformed(std::format("{} has an impossible size or shard", key));
  }
  if (variables_.size() == kMostVariables) throw Malformed("it has more than 100,000 variables");
  variables_.push_back({std::string(key), std::move(layout), entry.number(ShardId),
                        entry.number(Offset), static_cast<std::uint32_t>(entry.number(Crc))});
}

std::filesystem::path TensorFlowBundle::data_file(std::uint64_t shard) const {
  return std::filesystem::path(index_).replace_extension(
      std::format(".data-{:05}-of-{:05}", shard, shards_));
}

void TensorFlowBundle::check_extents() const {
  std::map<std::uint64_t, std::uint64_t> used;
  for (const Variable& variable : variables_) {
    const File file(data_file(variable.shard), File::Mode::Read);
    const std::uint64_t available = file.size();
    const std::uint64_t size = variable.layout.byte_count();
    used[variable.shard] += size;
    if (used[variable.shard] > available || variable.offset > available - size) {
      throw InputError(std::format("{}: it ends inside {}", file.path().string(), variable.name));
    }
  }
}

void TensorFlowBundle::read(const Variable& variable, std::span<char> out) const {
  File file(data_file(variable.shard), File::Mode::Read);
  file.seek(static_cast<std::int64_t>(variable.offset));
  if (file.read(out) == out.size() && has_checksum({out.data(), out.size()}, variable.checksum)) {
    return;
  }
  throw InputError(
      std::format("{}: {} does not match its checksum", file.path().string(), variable.name));
}

}  // namespace tactus::detail
