// The 2-norm of a dense step or a convolution, with each channel of its two sides scaled.
//
// For a convolution C, the Gram matrix C C' is at most a part of a circular convolution, which
// splits into one Hermitian matrix for each frequency (Sedghi, Gupta and Long, 2019). Strides need
// no more than that: C C' has a stride of 1 in any case.
#pragma once

#include <functional>

#include "model/linear_operator.hpp"

namespace kinkbound::proof {

/// Entries in a row of a step that share one scale. In a dense step each is alone.
struct ChannelAreas {
  Index output = 1;
  Index input = 1;
};
ChannelAreas channel_areas(const LinearOperator& step);

/// Whether the step is dense or a convolution, and its Gram matrices fit in memory.
bool has_step_norm(const LinearOperator& step);

struct StepNormSearch {
  /// The first bound to try, and the factor by which it grows. With a factor of 1 there is one try.
  double bound = 1;
  double growth = 1;
  double safety_factor = 1;
  std::function<bool()> stop;
};

/// A bound on the norm of diag(output_scales) * step * diag(input_scales), or kUnproved. The scales
/// are one a channel, and each may be two roundings off the one that is meant.
double prove_step_norm(const LinearOperator& step, const Vector& output_scales,
                       const Vector& input_scales, StepNormSearch search);

}  // namespace kinkbound::proof
