#include "proof/graph/slices.hpp"
#include "proof/arithmetic/extremes.hpp"

namespace kinkbound::proof {
namespace {

/// So that a slice's number fits a certificate.
constexpr Index kMostSliceBits = 27;

}  // namespace

JacobianSlices::JacobianSlices(Norm input_norm, Vector input_scales, Norm output_norm,
                               Index outputs)
    : input_scales_(std::move(input_scales)), scaled_((input_scales_.array() != 1).any()) {
  for (Index k = 0; k < input_scales_.size(); ++k) {
    if (input_scales_[k] > 0) {
      inputs_.entries.push_back({k, input_scales_[k]});
    }
  }
  for (Index k = 0; k < outputs; ++k) {
    outputs_.entries.push_back({k, 1});
  }
  const Index inputs = std::ssize(inputs_.entries);
  inputs_.norm = inputs == 1 ? Norm::l2 : input_norm;
  outputs_.norm = outputs == 1 ? Norm::linf : output_norm;
  if (outputs_.norm == Norm::linf) {
    outputs_.slices = outputs;
  }
  if (inputs_.norm == Norm::l1 || inputs == 1) {
    inputs_.slices = inputs * outputs_.slices >> kMostSliceBits == 0 ? inputs : 1;
  } else if (outputs_.norm == Norm::l1 && (inputs_.norm == Norm::l2 || outputs < inputs)) {
    outputs_.split_by_signs();
  } else if (inputs_.norm == Norm::linf && outputs_.norm != Norm::linf) {
    inputs_.split_by_signs();
  }
}

// The first entry is taken to be positive, since changing all signs changes no norm.
void JacobianSlices::Side::split_by_signs() {
  by_signs = true;
  slices = Index{1} << smaller(std::ssize(entries) - 1, kMostSliceBits);
}

// The bits of a slice's number, from the highest, are the signs of the entries after the first.
// Those that `first` and `last` share before they differ hold for all slices between them.
SidePart JacobianSlices::Side::part(Index first, Index last) const {
  if (!by_signs && slices > 1) {
    return {{entries.begin() + first, entries.begin() + last + 1}};
  }
  SidePart part{entries};
  for (Index bit = slices / 2; bit > (first ^ last); bit /= 2) {
    part.entries[part.tied++].factor *= (first & bit) == 0 ? 1 : -1;
  }
  return part;
}

SidePart JacobianSlices::inputs(SliceRange slices) const {
  return inputs_.part(slices.first / outputs_.slices, (slices.last - 1) / outputs_.slices);
}

SidePart JacobianSlices::outputs(SliceRange slices) const {
  const Index count = outputs_.slices;
  return slices.first / count == (slices.last - 1) / count
             ? outputs_.part(slices.first % count, (slices.last - 1) % count)
             : outputs_.part(0, count - 1);
}

}  // namespace kinkbound::proof
