// Both formats are as PyTorch's torch/serialization.py has them. The pickle refers to a storage as
// ("storage", class, key, device, elements). A zip keeps it in the member data/KEY. The older
// format is five pickles and then each storage, after its number of elements.
#include "formats/torch_file.h"

#include <format>

#include "tactus/core/errors.h"
#include "tactus/core/files.h"

namespace tactus::detail {
namespace {

// The arguments of _rebuild_tensor: storage, offset, shape, strides.
const Pickled& tensor_arguments(const Pickled& value) {
  constexpr int kMostWrappers = 4;
  std::string_view function = value.text;
  const Pickled* arguments = value.kind == Pickled::Kind::Object ? value.arguments : nullptr;
  for (int depth = 0; depth < kMostWrappers && arguments != nullptr; ++depth) {
    if (function.starts_with("_rebuild_tensor")) return *arguments;
    if (function.starts_with("_rebuild_parameter")) {
      function = arguments->item(0).text;
      arguments = arguments->item(0).arguments;
    } else if (function.starts_with("_rebuild_from_type")) {
      function = arguments->item(0).text;
      arguments = &arguments->item(2);
    } else {
      break;
    }
  }
  return Pickled::none();
}

const ElementType& type_of(const Pickled& storage) {
  const std::string_view name = storage.argument(1).text;
  if (const ElementType* const type = element_type(&ElementType::torch_storage, name)) return *type;
  throw Malformed(std::format("the type {} is not supported", name.substr(0, 40)));
}

void check_inside_storage(const TensorView& view) {
  const std::vector<std::int64_t>& shape = view.layout.shape;
  const std::int64_t elements = view.storage_bytes / view.layout.type->size;
  std::int64_t last = view.offset;
  bool fits = view.offset >= 0 && view.strides.size() == shape.size();
  for (std::size_t i = 0; fits && i < shape.size(); ++i) {
    std::int64_t reach = 0;
    fits = view.strides[i] >= 0 && !__builtin_mul_overflow(view.strides[i], shape[i] - 1, &reach) &&
           !__builtin_add_overflow(last, reach, &last);
  }
  if (!fits || (last >= elements && view.layout.byte_count() > 0)) {
    throw Malformed("it reaches outside its storage");
  }
}

}  // namespace

TorchFile::TorchFile(std::filesystem::path path)
    : path_(std::move(path)),
      mapped_(path_),
      allowance_(kMostExpansion * (std::ssize(mapped_.bytes()) + (1 << 16))) {
  try {
    if (mapped_.bytes().starts_with("PK")) {
      open_zip();
    } else {
      open_legacy();
    }
  } catch (const Malformed& error) {
    fail(std::format("not a valid torch.save file: {}", error.what()));
  }
}

void TorchFile::fail(std::string_view cause) const {
  throw InputError(std::format("{}: {}", path_.string(), cause));
}

void TorchFile::open_zip() {
  constexpr std::string_view kPickleName = "data.pkl";
  constexpr std::int64_t kLargestPickle = 256'000'000;
  const ZipArchive& zip = zip_.emplace(path_);
  const std::optional<std::string> name = zip.find(kPickleName);
  if (!name) throw Malformed("it is a zip without data.pkl; unpack it first");
  zip_folder_ = name->substr(0, name->size() - kPickleName.size());
  if (zip.size_of(zip_folder_ + "byteorder") == std::string_view("big").size()) {
    throw Malformed("it is from a big-endian machine");
  }
  const std::int64_t size = zip.size_of(*name).value_or(0);
  if (size > kLargestPickle) throw Malformed("its pickle is larger than 256 MB");
  charge(size);
  zipped_pickle_.resize(size);
  zip.read(*name, zipped_pickle_);
  ByteReader bytes(zipped_pickle_);
  pickle_ = std::make_unique<Pickle>(bytes);
}

void TorchFile::open_legacy() {
  constexpr std::int64_t kVersion = 1001;
  ByteReader bytes(mapped_.bytes());
  const auto next = [&] { return std::make_unique<Pickle>(bytes); };
  if (next()->root().kind != Pickled::Kind::Opaque || next()->root().integer != kVersion) {
    throw Malformed("it is a pickle of another kind");
  }
  if (next()->root()["little_endian"].integer != 1) {
    throw Malformed("it is from a big-endian machine");
  }
  pickle_ = next();

  std::map<std::string_view, const Pickled*> storages;
  for (const Pickled& value : pickle_->values()) {
    if (value.kind == Pickled::Kind::Persistent) storages.emplace(value.argument(2).text, &value);
  }
  const std::unique_ptr<Pickle> keys = next();
  for (const Pickled* const key : keys->root().items) {
    if (!storages.contains(key->text)) throw Malformed("it holds a storage that nothing uses");
    const TensorLayout whole{&type_of(*storages[key->text]), {bytes.number<std::int64_t>()}};
    const std::string_view data = bytes.take(whole.byte_count());
    legacy_storages_[key->text] = {data.data() - mapped_.bytes().data(), std::ssize(data)};
  }
}

bool TorchFile::is_tensor(const Pickled& value) { return !tensor_arguments(value).is_none(); }

std::string TorchFile::member_of(std::string_view storage) const {
  return std::format("{}data/{}", zip_folder_, storage);
}

std::int64_t TorchFile::stored_bytes(std::string_view storage) const {
  if (zip_) {
    if (const auto size = zip_->size_of(member_of(storage))) {
      return *size;
    }
  } else if (legacy_storages_.contains(storage)) {
    return legacy_storages_.at(storage).size;
  }
  throw Malformed("its storage is missing");
}

void TorchFile::charge(std::int64_t bytes) {
  if (bytes > allowance_) {
    throw Malformed(
        std::format("it unpacks to more than {} times the file's size", kMostExpansion));
  }
  allowance_ -= bytes;
}

TensorView TorchFile::view_of(const Pickled& tensor, std::string_view name) {
  try {
    const Pickled& arguments = tensor_arguments(tensor);
    const Pickled& storage = arguments.item(0);
    if (storage.kind != Pickled::Kind::Persistent) throw Malformed("it is no tensor");
    if (!storage.argument(5).is_none()) throw Malformed("it is from before PyTorch 0.4");
    TensorView view{{&type_of(storage), arguments.item(2).whole_numbers()},
                    arguments.item(3).whole_numbers(),
                    arguments.item(1).whole_number().value_or(-1),
                    storage.argument(2).text};
    view.storage_bytes = stored_bytes(view.storage);
    charge(view.layout.byte_count());
    if (charged_storages_.insert(view.storage).second) charge(view.storage_bytes);
    check_inside_storage(view);
    return view;
  } catch (const Malformed& error) {
    fail(std::format("cannot read {}: {}", name, error.what()));
  }
}

void TorchFile::read_storage(std::string_view storage, std::span<char> out) const {
  try {
    if (zip_) {
      zip_->read(member_of(storage), out);
      return;
    }
    // Not from the mapping, whose pages would count as a second copy.
    File file(path_, File::Mode::Read);
    file.seek(legacy_storages_.at(storage).offset);
    if (file.read(out) != out.size()) throw Malformed("it ends early");
  } catch (const Malformed& error) {
    fail(error.what());
  }
}

bool TorchFile::is_seekable(std::string_view storage) const {
  return zip_ && zip_->is_seekable(member_of(storage));
}

void TorchFile::read_part(std::string_view storage, std::int64_t offset,
                          std::span<char> out) const {
  if (!zip_) fail("only a zip can be read in parts");
  try {
    zip_->read_part(member_of(storage), offset, out);
  } catch (const Malformed& error) {
    fail(error.what());
  }
}

void TorchFile::verify(std::string_view storage) {
  if (!zip_ || verified_storages_.contains(storage)) return;
  try {
    zip_->verify(member_of(storage));
  } catch (const Malformed& error) {
    fail(error.what());
  }
  verified_storages_.insert(storage);
}

}  // namespace tactus::detail
