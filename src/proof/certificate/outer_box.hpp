// An upper bound on a box holds on every box inside it.
#pragma once

#include "kinkbound/certify.hpp"

namespace kinkbound::proof {

class OuterBox {
 public:
  /// `proved` must have come from `certify` or `verify` about `graph`.
  OuterBox(Graph graph, VerifyResult proved) : graph_(std::move(graph)), wide_(std::move(proved)) {}

  /// The same question on `box`, with a lower end of 0. Throws CertificateRejected unless the
  /// proved domain is a box that holds it.
  [[nodiscard]] VerifyResult on(const Domain& box) const;

 private:
  Graph graph_;
  VerifyResult wide_;
};

}  // namespace kinkbound::proof
