#include "paper/reproduce/experiment_context.hpp"

#include "kinkbound/error.hpp"
#include "kinkbound/sample.hpp"

namespace kinkbound::reproduction {

ExperimentContext::ExperimentContext(const Options& options, std::string name, std::uint64_t stream)
    : options_(options), name_(std::move(name)), random_(options.seed, stream) {
  run_.threads = options.run.threads;
  run_.stop = [this] {
    stopped_ = stopped_ || (options_.run.stop && options_.run.stop());
    return stopped_;
  };
}

void ExperimentContext::begin(const std::string& step) {
  check();
  if (options_.run.progress) {
    options_.run.progress(name_ + ": " + step);
  }
}

void ExperimentContext::check() const {
  if (run_.stop()) {
    throw Interrupted();
  }
}

Dataset ExperimentContext::sphere_data(Index samples, Index dim) {
  return sample({.samples = samples, .dim = dim, .seed = random_.bits(), .run = run_});
}

Matrix ExperimentContext::gaussian_points(Index samples, Index dim) {
  return sample({.samples = samples,
                 .dim = dim,
                 .inputs = InputLaw::gaussian,
                 .seed = random_.bits(),
                 .run = run_})
      .inputs;
}

Interval ExperimentContext::bracket(const Network& network, const Domain& domain) {
  constexpr Index kMostUnitsToBranch = 22;
  CertifyOptions options;
  options.question.domain = domain;
  options.quick = network.width() > kMostUnitsToBranch;
  options.time_limit = 1;
  options.seed = random_.bits();
  options.run = run_;
  const CertifyResult result = certify(network, options);
  check();
  return interval(result.bracket);
}

FitResult ExperimentContext::fit(const Dataset& data, FitOptions options) {
  options.domain = Domain::sphere();
  options.time_limit = 0;
  options.seed = random_.bits();
  options.run = run_;
  FitResult result = kinkbound::fit(data, options);
  check();
  return result;
}

}  // namespace kinkbound::reproduction
