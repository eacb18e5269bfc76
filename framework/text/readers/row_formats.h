#pragma once

#include "text/readers/rows.h"
#include "text/readers/streams.h"

// The reader of each format.
namespace tactus::detail {

void read_json_rows(const Stream& stream, const RowSpec& spec, const RowVisitor& visit);
void read_chat_rows(const Stream& stream, const RowSpec& spec, const RowVisitor& visit);
void read_chat_table(Stream stream, const RowSpec& spec, const RowVisitor& visit);
void read_table_rows(const Stream& stream, const RowSpec& spec, const RowVisitor& visit);
void read_conll_rows(const Stream& stream, const RowSpec& spec, const RowVisitor& visit);
void read_squad_rows(Stream stream, const RowSpec& spec, const RowVisitor& visit);
void read_fasta_rows(const Stream& stream, const RowVisitor& visit);
/// `on_progress` gets the share of the file that has been read.
void read_arrow_rows(const std::filesystem::path& path, RowSpec spec, const RowVisitor& visit,
                     const std::function<void(double)>& on_progress);

}  // namespace tactus::detail
