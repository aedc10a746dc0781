// Products of matrices.
#pragma once

#include "lower/tensor_graph.hpp"

namespace kinkbound::io::shaped {

/// With its last two axes swapped.
Tensor mirrored(TensorGraph& graph, const Tensor& x);

/// Which factors of a product are to be `mirrored`. A vector never is.
struct Mirrors {
  bool first = false;
  bool second = false;
};

/// As numpy.matmul.
Tensor matrix_product(TensorGraph& graph, const Tensor& first, const Tensor& second,
                      Mirrors mirrors = {});
/// As numpy.einsum.
Tensor einsum(TensorGraph& graph, std::string equation, const std::vector<Tensor>& tensors);

}  // namespace kinkbound::io::shaped
