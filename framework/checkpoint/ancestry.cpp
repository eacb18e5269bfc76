#include "checkpoint/ancestry.h"

#include <sys/stat.h>

#include <algorithm>
#include <format>
#include <random>

#include "core/checksum.h"

namespace tactus::detail {
namespace {

// One without ancestry is a segment by itself. Its state has the wall time, and so is unique.
std::vector<Segment> segments_of(const Manifest& manifest) {
  if (has_ancestry(manifest)) return manifest.ancestry.segments;
  const auto state = manifest.files.find(kStateFile);
  return {{state != manifest.files.end() ? state->second.checksum : "", manifest.batch}};
}

// Nothing writes to the lock file, so this outlasts a renaming of the folder, and no copy has it.
std::string identity_of_folder(const std::filesystem::path& run_dir) {
  struct stat lock = {};
  ::stat((run_dir / "run.lock").c_str(), &lock);
  return checksum_of(
      std::format("{} {}.{}", lock.st_ino, lock.st_mtim.tv_sec, lock.st_mtim.tv_nsec));
}

bool is_result_of_finished_run(const Manifest& old, const Manifest& later) {
  return std::ranges::any_of(later.ancestry.segments, [&](const Segment& segment) {
    return segment.is_final &&
           (old.batch == segment.batch || (old.best && old.batch < segment.batch));
  });
}

}  // namespace

bool descends_from(const Manifest& later, const Manifest& earlier) {
  const Segment last = segments_of(earlier).back();
  return std::ranges::any_of(segments_of(later), [&](const Segment& segment) {
    return segment.id == last.id && segment.batch >= last.batch;
  });
}

bool is_superseded(const Manifest& old, const std::vector<Manifest>& others) {
  const auto keeps = [&](const Manifest& other) { return is_result_of_finished_run(old, other); };
  const auto follows = [&](const Manifest& other) { return descends_from(other, old); };
  return std::ranges::none_of(others, keeps) &&
         (!has_ancestry(old) || std::ranges::any_of(others, follows));
}

SegmentStart::SegmentStart(const std::filesystem::path& run_dir)
    : inherited_{.folder = identity_of_folder(run_dir)} {}

void SegmentStart::continue_from(const Manifest& parent, bool has_finished) {
  parent_ = parent;
  inherited_.segments = segments_of(parent);
  inherited_.segments.back().is_final = has_finished && parent.ancestry.folder != inherited_.folder;
}

// A descendant of the parent is another saver's, whose steps the run is about to repeat.
bool SegmentStart::adopt(const Manifest& other) {
  if (!parent_) return false;
  if (descends_from(*parent_, other)) return true;
  if (has_ancestry(*parent_) && !descends_from(other, *parent_)) return false;
  for (const Segment& segment : segments_of(other)) {
    const auto known = std::ranges::find(inherited_.segments, segment.id, &Segment::id);
    if (known == inherited_.segments.end()) {
      inherited_.segments.push_back(segment);
    } else {
      known->batch = std::max(known->batch, segment.batch);
    }
  }
  return true;
}

Ancestry SegmentStart::ancestry() const {
  std::random_device entropy;
  Ancestry begun = inherited_;
  begun.segments.push_back({std::format("{:08x}{:08x}", entropy(), entropy())});
  return begun;
}

}  // namespace tactus::detail
