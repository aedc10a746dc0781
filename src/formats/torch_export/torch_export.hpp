// Archives from torch.export.save. They hold a graph of ATen operators as JSON, and nothing in them
// is run.
#pragma once

#include "formats/containers/zip.hpp"
#include "kinkbound/io.hpp"

namespace kinkbound::io::exported {

bool is_archive(const ZipArchive& zip);
GraphModel read_archive(ZipArchive& zip, const ReadOptions& options);

}  // namespace kinkbound::io::exported
