// Files from torch.jit.save, scripted or traced.
#pragma once

#include "io/zip.hpp"
#include "kinkbound/io.hpp"

namespace kinkbound::io::script {

/// The members lie in `folder`. `graph_output` is the number of one of several outputs.
GraphModel read_archive(ZipArchive& zip, const std::string& folder, const ReadOptions& options);

}  // namespace kinkbound::io::script
