#pragma once

#include "tactus/readers/rows.h"
#include "tactus/readers/streams.h"

// The reader of each format.
namespace tactus::detail {

void read_json_rows(const Stream& stream, const RowSpec& spec, const RowVisitor& visit);
void read_chat_rows(const Stream& stream, const RowVisitor& visit);
void read_table_rows(const Stream& stream, const RowSpec& spec, const RowVisitor& visit);
void read_fasta_rows(const Stream& stream, const RowVisitor& visit);

}  // namespace tactus::detail
