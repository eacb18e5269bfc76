#include "distributed/gpu_assignment.h"

#include "support/workspace.h"

namespace tactus::test {
namespace {

using detail::GpuView;

// Each rank's GPUs, a letter for each, on one host.
std::vector<GpuView> seeing(const Strings& letters, bool is_told = false) {
  std::vector<GpuView> views;
  for (const std::string& seen : letters) {
    GpuView view{.host = "host", .local_rank = static_cast<int>(views.size()), .is_told = is_told};
    for (const char letter : seen) view.uuids.emplace_back(1, letter);
    views.push_back(view);
  }
  return views;
}

std::string chosen(const std::vector<GpuView>& views) {
  const std::vector<std::optional<int>> indices = detail::assign_gpus(views);
  std::string letters;
  for (std::size_t rank = 0; rank < views.size(); ++rank) {
    const int index = indices.at(rank).value_or(-1);
    letters += index < 0 ? "-" : views[rank].uuids.at(index);
  }
  return letters;
}

std::string refusal_of(const std::vector<GpuView>& views) {
  return input_error_of([&] { chosen(views); });
}

}  // namespace

TEST_CASE("any binding that leaves each rank a GPU is accepted") {
  const bool is_told = GENERATE(false, true);
  CHECK(chosen(seeing({"abcd", "abcd", "abcd"}, is_told)) == "abc");
  CHECK(chosen(seeing({"c", "a", "b"}, is_told)) == "cab");
  CHECK(chosen(seeing({"ab", "ab", "cd", "cd"}, is_told)) == "abcd");
  CHECK(chosen(seeing({"ab", "cd", "ab", "cd"}, is_told)) == "adbc");
}

TEST_CASE("ranks give way to one that has no other GPU") {
  CHECK(chosen(seeing({"ab", "cb", "a"})) == "bca");
}

TEST_CASE("LOCAL_RANK names a rank's GPU") {
  std::vector<GpuView> views = seeing({"abc", "abc"}, /*is_told=*/true);
  views[0].local_rank = 2;
  CHECK(chosen(views) == "cb");
  views[1].local_rank = 2;
  CHECK_THAT(refusal_of(views), ContainsSubstring("ranks 0 and 1 would share c on host"));
}

TEST_CASE("two ranks of one host cannot share a GPU") {
  CHECK_THAT(refusal_of(seeing({"a", "a"})), ContainsSubstring("ranks 0 and 1 would share a"));
  CHECK_THAT(refusal_of(seeing({"ab", "ba", "ab"})), ContainsSubstring("and 2 would share a"));

  std::vector<GpuView> views = seeing({"a", "a"});
  views[1].host = "another NCCL_HOSTID";
  CHECK(chosen(views) == "aa");
}

TEST_CASE("all ranks train on GPUs, or none") {
  CHECK(chosen(seeing({"", ""})) == "--");
  CHECK_THAT(refusal_of(seeing({"", "a"})),
             ContainsSubstring("rank 1 would train on a GPU, but rank 0 on the CPU of host"));
}

}  // namespace tactus::test
