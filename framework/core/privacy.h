#pragma once

#include <sys/types.h>

#include <filesystem>
#include <memory>

// What a process writes is no more readable than what it has read. Each File takes part: reading
// one notes who is shut out of it, and writing one shuts out the same, as a umask would.
namespace tactus::detail {

/// For a file that counts as an input although no File opens it.
void note_input(const std::filesystem::path& file);
/// For an input that took credentials to get, so that only this user is known to have access.
void note_private_input();

/// The permissions that an output at this path may have at most.
mode_t permissions_allowed_at(const std::filesystem::path& output);
/// Takes any others from a regular file, if it is this user's.
void restrict_permissions(const std::filesystem::path& output);

class Exclusions;

/// While it lives, the thread keeps an account of its own: what it writes does not go by the
/// process's other inputs, and what it reads does not count for the process's other outputs.
class SeparateInputs {
 public:
  SeparateInputs();
  SeparateInputs(const SeparateInputs&) = delete;
  SeparateInputs& operator=(const SeparateInputs&) = delete;
  ~SeparateInputs();

 private:
  std::unique_ptr<Exclusions> own_;
  Exclusions* outer_;
};

}  // namespace tactus::detail
