#pragma once

#include "tactus/readers/rows.h"
#include "tactus/readers/streams.h"

// The reader of each format.
namespace tactus::detail {

/// Such as 12,500 for a comma.
bool may_group_thousands(std::string_view number, char mark);

void read_json_rows(const Stream& stream, const RowSpec& spec, const RowVisitor& visit);
void read_table_rows(const Stream& stream, const RowSpec& spec, const RowVisitor& visit);
void read_fasta_rows(const Stream& stream, const RowVisitor& visit);

}  // namespace tactus::detail
