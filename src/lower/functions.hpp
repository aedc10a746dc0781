// Functions of tensors that take several steps: powers, norms, the layers that normalise, and
// attention.
#pragma once

#include "lower/products.hpp"

namespace kinkbound::io::shaped {

Tensor power(TensorGraph& graph, const Tensor& base, const Tensor& exponent);

// The groups of these are disjoint and of one size, and they cover x.

Tensor totals(TensorGraph& graph, const Tensor& x, const Groups& groups);
Tensor means(TensorGraph& graph, const Tensor& x, const Groups& groups);
/// The largest entry of each group, or else the least.
Tensor extremes(TensorGraph& graph, const Tensor& x, const Groups& groups, bool largest);
/// `order` is positive, and may be infinite.
Tensor norms(TensorGraph& graph, const Tensor& x, const Groups& groups, double order);
/// x less the mean of its group.
Tensor centred(TensorGraph& graph, const Tensor& x, const Groups& groups);
/// The sum of the squares of `centred`, over the size of a group less `correction`.
Tensor variances(TensorGraph& graph, const Tensor& x, const Groups& groups, double correction);
/// x / sqrt(the mean of its group's squares + epsilon) * scale + shift.
Tensor rms_norm(TensorGraph& graph, const Tensor& x, const Groups& groups, double epsilon,
                const Tensor& scale, const Tensor& shift);
/// The same for the centred x. GroupNorm and InstanceNorm differ from it only in their groups.
Tensor layer_norm(TensorGraph& graph, const Tensor& x, const Groups& groups, double epsilon,
                  const Tensor& scale, const Tensor& shift);
/// (x - mean) / sqrt(variance + epsilon) * scale + shift, for constant statistics.
Tensor batch_norm(TensorGraph& graph, const Tensor& x, const Tensor& mean, const Tensor& variance,
                  double epsilon, const Tensor& scale, const Tensor& shift);
/// For [images, channels, ...]: the channels of each image in `count` runs.
Groups channel_groups(const Shape& shape, Index count);

struct Attention {
  /// Of the scores. Default: 1 / sqrt(the length of a query).
  std::optional<double> scale{};
  /// Added to the scores. It is -infinity where a query may not see a key.
  std::optional<Tensor> mask{};
  /// Query i sees only the keys up to i.
  bool causal = false;
};

/// 0 where the constant `allowed` is not 0, and else -infinity.
Tensor additive_mask(TensorGraph& graph, const Tensor& allowed);
/// The tensors are [..., heads, positions, features]. Each head of the keys and values may serve a
/// run of the queries' heads.
Tensor attention(TensorGraph& graph, const Tensor& queries, const Tensor& keys,
                 const Tensor& values, const Attention& settings);

}  // namespace kinkbound::io::shaped
