#pragma once

// A signal that was ignored when the program started, as under nohup, is to stay ignored.
namespace tactus::detail {

bool was_ignored_at_start(int signal);

}  // namespace tactus::detail
