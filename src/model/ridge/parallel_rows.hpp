#pragma once

#include <vector>

#include "kinkbound/matrix.hpp"

namespace kinkbound {

/// Partitions `candidates`, which name nonzero rows of `matrix`, into classes of rows that are
/// exact multiples of each other. Classes and their members keep the order of `candidates`.
std::vector<std::vector<Index>> parallel_rows(const Matrix& matrix,
                                              const std::vector<Index>& candidates);

/// The column of the first nonzero entry, or the number of columns if there is none.
Index leading_column(const Matrix& matrix, Index row);

}  // namespace kinkbound
