#include "core/mapped_file.h"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <format>
#include <mutex>
#include <system_error>
#include <tuple>

#include "core/printable.h"
#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

// A signal handler can take no lock. A file beyond these gets the bare signal.
std::array<std::atomic<const MappedFile*>, 1024> mapped_files;
struct sigaction earlier_bus_action;

void replace_first(const MappedFile* old, const MappedFile* replacement) {
  for (std::atomic<const MappedFile*>& slot : mapped_files) {
    if (const MappedFile* expected = old; slot.compare_exchange_strong(expected, replacement)) {
      return;
    }
  }
}

}  // namespace

MappedFile::MappedFile(const std::filesystem::path& path)
    : file_(path, File::Mode::Read),
      failure_(printable(path.string()) +
               ": the file was cut short or became unreadable while in use; run the command again"),
      size_(file_.size()) {
  if (size_ == 0) return;
  address_ = ::mmap(nullptr, size_, PROT_READ, MAP_SHARED, file_.descriptor(), 0);
  if (address_ == MAP_FAILED) {
    throw InputError(
        std::format("{}: cannot map: {}", path.string(), std::generic_category().message(errno)));
  }
  static std::once_flag installed;
  std::call_once(installed, [] {
    struct sigaction action = {};
    action.sa_sigaction = on_bus_error;
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGBUS, &action, &earlier_bus_action);
  });
  replace_first(nullptr, this);
}

MappedFile::~MappedFile() {
  if (size_ == 0) return;
  replace_first(this, nullptr);
  ::munmap(address_, size_);
}

void MappedFile::check_whole() const {
  if (file_.size() < std::ssize(bytes())) throw Error(failure_);
}

void MappedFile::on_bus_error(int signal, siginfo_t* info, void* /*context*/) {
  const auto fault = reinterpret_cast<std::uintptr_t>(info->si_addr);
  for (const MappedFile* const file : mapped_files) {
    if (file == nullptr ||
        fault - reinterpret_cast<std::uintptr_t>(file->address_) >= file->size_) {
      continue;
    }
    for (const std::string_view part :
         std::array<std::string_view, 3>{"error: ", file->failure_, "\n"}) {
      std::ignore = ::write(STDERR_FILENO, part.data(), part.size());
    }
    _exit(1);
  }
  sigaction(signal, &earlier_bus_action, nullptr);
  raise(signal);
}

}  // namespace tactus::detail
