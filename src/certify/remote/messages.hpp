// A job is the checker's statement, the terms, a witness, and then each region with its path. A
// result is the tally, a witness, and then for each region its open leaves and its subtree.
#pragma once

#include "certify/method.hpp"
#include "proof/tree/tree_transfer.hpp"

namespace kinkbound::remote {

struct Terms {
  double gap;
  double time_limit;
  /// Negative if there is none.
  double at_most;
  std::uint64_t seed;
  bool certificate;
  Assignment assignment;
  /// The slope of the witness that follows.
  double lower;
  size_t regions;
};

/// What travels of an OpenNode.
struct Leaf {
  double bound;
  std::uint64_t place;
  std::int32_t tree;
};

struct Tally {
  double stalled;
  std::int64_t nodes;
  double lower;
};

inline void put_witness(const Witness& witness, proof::Parcel& parcel) {
  for (const Vector* point : {&witness.x, &witness.y}) {
    parcel.put_bytes(
        {reinterpret_cast<const char*>(point->data()), point->size() * sizeof(double)});
  }
}

inline Witness take_witness(proof::Parcel& parcel) {
  Witness witness;
  for (Vector* point : {&witness.x, &witness.y}) {
    const std::string_view bytes = parcel.take_bytes();
    point->resize(static_cast<Index>(bytes.size() / sizeof(double)));
    bytes.copy(reinterpret_cast<char*>(point->data()), point->size() * sizeof(double));
  }
  return witness;
}

}  // namespace kinkbound::remote
