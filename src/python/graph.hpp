// The parts of a graph that Python describes by arrays and names.
#pragma once

#include <span>

#include "model/linear_operator.hpp"
#include "python/convert.hpp"

namespace kinkbound::python {

/// Entries by rising row, and then by rising column.
LinearOperator sparse_step(std::span<const std::int64_t> rows,
                           std::span<const std::int64_t> columns, const Vector& entries,
                           Index row_count, Index column_count);

std::vector<Activation> activations_from(nb::handle names);

}  // namespace kinkbound::python
