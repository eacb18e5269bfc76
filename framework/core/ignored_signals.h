#pragma once

// A signal that was ignored when the program started, as under nohup, is to stay ignored.
namespace tactus::detail {

bool was_ignored_at_start(int signal);
/// Undoes what libraries have installed for such signals. MPI's transport takes SIGHUP as it loads.
void ignore_as_at_start();

}  // namespace tactus::detail
