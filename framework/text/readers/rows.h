#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <nlohmann/json.hpp>

#include "tactus/readers/row.h"

namespace tactus::detail {

/// Whether a value can be one of a row's texts.
bool is_text(const nlohmann::json& value);

using RowVisitor = std::function<void(Row row)>;

/// Visits every row that is not blank, in order. A bad one is an InputError with its file and
/// line. `on_progress` gets the bytes of the files that have been read.
void read_rows(const std::vector<std::filesystem::path>& files, const RowSpec& spec,
               const RowVisitor& visit, const std::function<void(std::int64_t)>& on_progress = {});

/// The same, but a file or member of plain text is one document, with its blank lines and with LF
/// between its lines. It comes as rows of any length, the first of which `starts_document`.
void read_documents(const std::vector<std::filesystem::path>& files, const RowSpec& spec,
                    const RowVisitor& visit,
                    const std::function<void(std::int64_t)>& on_progress = {});

/// What a name such as "a.jsonl.gz" says, if anything.
std::optional<FileFormat> format_by_name(const std::filesystem::path& name);

}  // namespace tactus::detail
