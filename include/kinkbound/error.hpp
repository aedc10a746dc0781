#pragma once

#include <stdexcept>

namespace kinkbound {

/// A file, network or option that cannot be used. The message names the cause.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A certificate that does not prove its bracket for the given network.
class CertificateRejected : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// `RunControl::stop` ended a call that has no partial answer to give.
class Interrupted : public std::runtime_error {
 public:
  Interrupted() : std::runtime_error("interrupted") {}
};

}  // namespace kinkbound
