#include "lower/request.hpp"

#include "base/require.hpp"
#include "formats/policy/normaliser.hpp"

namespace kinkbound::io {

ModelRequest::ModelRequest(const ReadOptions& options) : ReadOptions(options) {
  require(layers.size() != 1, "`layers` needs two or more layers");
  if (policy::names_normaliser(options)) {
    normaliser = std::make_shared<policy::Normaliser>(policy::read_normaliser(normalize));
  }
}

}  // namespace kinkbound::io
