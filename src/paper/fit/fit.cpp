#include "kinkbound/fit.hpp"

#include <algorithm>

#include "base/parallel.hpp"
#include "base/require.hpp"
#include "model/squared_error.hpp"
#include "paper/fit/output_layer.hpp"
#include "paper/fit/targets.hpp"
#include "paper/fit/trainer.hpp"

namespace kinkbound {
namespace {

constexpr Index kMostWeights = Index{1} << 27;
constexpr Index kMostBatchValues = Index{1} << 29;
constexpr double kLargestValue = 1e100;
constexpr Index kMostRowsInWholeBatch = 1024;
constexpr Index kUsualBatch = 512;
constexpr Index kUsualSteps = 4000;
constexpr Index kUsualEpochs = 50;
/// The first bracket's upper end can be this much above the relaxation's value.
constexpr double kProofRoom = 6e-4;
constexpr double kUnlimited = std::numeric_limits<double>::infinity();

fitting::Training checked_training(const Dataset& data, Index outputs, const FitOptions& options) {
  require(options.mse.has_value() != options.lipschitz.has_value(),
          "give one target: an error to meet (`mse`) or a constant to stay under (`lipschitz`)");
  const double target = options.mse.value_or(options.lipschitz.value_or(0));
  require(target >= 0 && std::isfinite(target), "the target is {}, but must be 0 or more", target);
  require(options.steps >= 0 && options.batch >= 0 && options.batch != 1,
          "steps must be 0 or more, and a batch must have at least 2 rows");
  require(options.time_limit >= 0, "time_limit is {}, but must be 0 or more", options.time_limit);
  const Index most_width = kMostWeights / (data.inputs.cols() + outputs);
  require(options.width >= 0 && options.width <= most_width,
          "the width is {}, but must be from 0 to {} for this data", options.width, most_width);
  require(data.inputs.cwiseAbs().maxCoeff() <= kLargestValue &&
              data.labels.cwiseAbs().maxCoeff() <= kLargestValue,
          "the data have values above {} in size: rescale them", kLargestValue);
  const Index usual_batch = data.size() <= kMostRowsInWholeBatch ? data.size() : kUsualBatch;
  const Index batch = std::min(data.size(), options.batch > 0 ? options.batch : usual_batch);
  require(batch <= kMostBatchValues / (options.width + outputs),
          "a batch of {} rows is too large for this width: give a smaller `batch`", batch);
  const Index usual_steps = std::max(kUsualSteps, kUsualEpochs * data.size() / batch);
  return {.width = options.width,
          .penalty = options.penalty,
          .mse = options.mse.value_or(0),
          .lipschitz = options.lipschitz.value_or(kUnlimited) / (1 + kProofRoom),
          .steps = options.steps > 0 ? options.steps : usual_steps,
          .batch = batch,
          .seed = options.seed,
          .activation = options.activation};
}

/// A quick bracket is finished even after an interrupt, since the network is kept.
CertifyResult final_bracket(const Network& network, const FitOptions& options, bool quick) {
  CertifyOptions proof;
  proof.question.domain = options.domain;
  proof.quick = quick || options.time_limit == 0;
  proof.time_limit = options.time_limit;
  proof.seed = options.seed;
  proof.run = options.run;
  if (quick) {
    proof.run.stop = nullptr;
  }
  CertifyResult result = certify(network, proof);
  // A short time limit can cut the root's solution short, on which the training relied.
  if (!proof.quick && options.lipschitz && result.bracket.upper() > *options.lipschitz) {
    return final_bracket(network, options, true);
  }
  return result;
}

}  // namespace

FitResult fit(const Dataset& data, const FitOptions& options) {
  validate(data);
  fitting::Targets targets = fitting::targets_of(data, options.task);
  const Matrix& inputs = data.inputs;
  const Matrix& values = targets.values;
  const fitting::Training training = checked_training(data, values.cols(), options);
  static_cast<void>(options.domain.in_dimension(inputs.cols()));
  const ThreadBudget budget(options.run.threads);
  RunMonitor monitor(options.run);

  auto [network, steps] = fitting::train(inputs, values, training, monitor);
  const double training_seconds = monitor.seconds();
  fitting::rescale_outputs(network, inputs, values, training.mse, training.lipschitz);
  Matrix outputs = evaluate(network, inputs);
  if (options.mse && !monitor.stopped() && mean_square_error(outputs, values) > *options.mse) {
    fitting::refit_outputs(network, inputs, values, *options.mse, monitor);
    fitting::rescale_outputs(network, inputs, values, *options.mse, kUnlimited);
    outputs = evaluate(network, inputs);
  }

  CertifyResult constant = final_bracket(network, options, monitor.stopped());
  const double limit = options.lipschitz.value_or(kUnlimited);
  for (int attempt = 0; attempt < 4 && constant.bracket.upper() > limit; ++attempt) {
    fitting::rescale_outputs(network, inputs, values, 0,
                             training.lipschitz / constant.bracket.upper());
    constant = final_bracket(network, options, true);
    outputs = evaluate(network, inputs);
  }

  const double mse = mean_square_error(outputs, values);
  const bool met = options.mse ? mse <= *options.mse : constant.bracket.upper() <= limit;
  const bool interrupted = monitor.stopped() || constant.status == Status::interrupted;
  const Index correct = targets.classes.empty() ? 0 : fitting::count_correct(outputs, values);
  return {.network = std::move(network),
          .constant = std::move(constant),
          .mse = mse,
          .label_variance = mean_variance(values),
          .target_met = met,
          .classes = std::move(targets.classes),
          .correct = correct,
          .steps = steps,
          .batch = training.batch,
          .training_seconds = training_seconds,
          .interrupted = interrupted,
          .assumptions = std::move(targets.assumptions)};
}

}  // namespace kinkbound
