#include "kinkbound/audit.hpp"

#include <algorithm>

#include "analysis/audit/floors.hpp"
#include "analysis/audit/radii.hpp"
#include "analysis/audit/shares.hpp"
#include "base/arithmetic_mode.hpp"
#include "base/interrupt.hpp"
#include "base/parallel.hpp"
#include "base/require.hpp"
#include "proof/rows/places.hpp"

namespace kinkbound {
namespace auditing {
namespace {

/// From this many units on, a stop cannot wait for the first brackets.
constexpr Index kWideAudit = 20000;

void validate_audit(const Graph& graph, const Dataset& data, const AuditOptions& options) {
  require_default_arithmetic();
  validate(data);
  require(data.inputs.cols() == graph.inputs(),
          "the network takes {} inputs, but the data have {} besides {} of labels: choose the "
          "label columns with `label`",
          graph.inputs(), data.inputs.cols(), data.labels.cols());
  require(options.time_limit >= 0, "time_limit is {}, but must be 0 or more", options.time_limit);
  require(options.delta > 0 && options.delta < 1, "delta is {}, but must lie between 0 and 1",
          options.delta);
  require(!options.noise || (*options.noise > 0 && *options.noise <= 1),
          "noise is {}, but a variance of labels in [-1, 1] must be above 0 and at most 1",
          options.noise.value_or(0));
  for (const double radius : options.radii) {
    require(radius > 0 && std::isfinite(radius), "`radii` has {}, but each must be above 0",
            radius);
  }
}

Domain chosen_domain(const Subject& subject, std::optional<InputLaw> law,
                     std::vector<std::string>& assumptions) {
  const Matrix& inputs = subject.data.inputs;
  const auto rows_outside = [&](const Domain& domain) {
    const std::vector<bool> inside = proof::rows_inside(domain, inputs);
    return std::count(inside.begin(), inside.end(), false);
  };
  if (subject.options.domain) {
    Domain domain = subject.options.domain->in_dimension(inputs.cols());
    if (const auto outside = rows_outside(domain);
        outside > 0 && domain.kind() != Domain::Kind::sphere) {
      assumptions.push_back(
          fmt::format("the domain leaves out {} of the rows{}", outside,
                      subject.targets.classes.empty() ? "" : ": their radius is 0"));
    }
    return domain;
  }
  Domain domain =
      (law == InputLaw::sphere ? Domain::sphere() : Domain::ball(2)).in_dimension(inputs.cols());
  if (law == InputLaw::sphere || (law == InputLaw::gaussian && rows_outside(domain) == 0)) {
    assumptions.push_back(
        fmt::format("the domain is {}, where the rows lie and the law measures "
                    "(`domain`)",
                    domain.describe(inputs.cols())));
    return domain;
  }
  assumptions.push_back(
      fmt::format("the domain is all of R^{}, which holds any rows (`domain`)", inputs.cols()));
  return {};
}

/// The part of a kink's strength that its rigidity limit bounds.
double felt_part(const Domain& domain, const CanonKink& kink) {
  return domain.kind() == Domain::Kind::sphere
             ? std::sqrt(std::max(0.0, 1 - kink.threshold * kink.threshold))
             : 1;
}

std::optional<CanonResult> canonical_form(const Subject& subject, const Domain& domain,
                                          std::vector<std::string>& assumptions) {
  const Network* network = subject.graph.two_layer();
  if (network == nullptr ||
      !std::ranges::all_of(network->activations, &Activation::is_piecewise_linear)) {
    return std::nullopt;
  }
  CanonOptions options{.domain = domain, .run = subject.run("kinks")};
  options.run.stop = [&] { return subject.must_end(); };
  try {
    return canon(*network, options);
  } catch (const Interrupted&) {
    assumptions.emplace_back("the kinks' strengths are left out, as time ran out");
    return std::nullopt;
  }
}

KinkAudit kink_audit(CanonResult form, const Domain& domain, double upper) {
  std::vector<double> shares;
  const bool circle = domain.kind() == Domain::Kind::sphere && form.network.inputs() == 2;
  for (Index k = 0; k < std::ssize(form.kinks) && !circle && upper > 0; ++k) {
    const CanonKink& kink = form.kinks[k];
    shares.push_back(kink.strength / upper / 2 * felt_part(domain, kink));
  }
  return {std::move(form.kinks), std::move(form.fates), std::move(shares)};
}

/// A perturbed row leaves the sphere, and the audit's own choice of domain must not narrow a claim.
bool radii_share(const Domain& domain, const AuditOptions& options) {
  return domain.kind() == Domain::Kind::all ||
         (options.domain && domain.kind() != Domain::Kind::sphere);
}

/// The bracket's upper end, if it answers the question of the radii too.
std::optional<double> known_constant(const AuditResult& result, const AuditOptions& options) {
  const bool same = radii_share(result.domain, options) && options.norm == Norm::l2 &&
                    options.input_scale.size() == 0 && options.inputs.empty();
  return same ? std::optional(result.constant.bracket.upper()) : std::nullopt;
}

/// What an audit, or a worker's share of one, begins with.
struct Opening {
  Opening(const Graph& graph, const Dataset& data, const AuditOptions& options)
      : budget((validate_audit(graph, data, options), options.run.threads)),
        monitor(options.run),
        scope([this, wide = graph.units() >= kWideAudit] { return wide && monitor.stopped(); }),
        outputs(proof::enclose_rows(graph, data.inputs, monitor)),
        targets(read_targets(data, outputs.value, options, assumptions)),
        subject{graph, data, options, outputs, targets, monitor},
        inputs(check_inputs(data.inputs)),
        domain(chosen_domain(subject, inputs.law, assumptions)),
        radii_domain(radii_share(domain, options) ? domain : Domain()) {}

  ThreadBudget budget;
  RunMonitor monitor;
  Interruptible scope;
  std::vector<std::string> assumptions;
  proof::Outputs outputs;
  Targets targets;
  Subject subject;
  InputCheck inputs;
  Domain domain;
  Domain radii_domain;
};

}  // namespace

std::string audit_findings(const Graph& graph, const Dataset& data, const AuditOptions& options,
                           Index part, Index parts) {
  const Opening opening(graph, data, options);
  if (opening.targets.classes.empty()) {
    return "none";
  }
  RadiusSearch radii(opening.subject, opening.radii_domain, {part, parts});
  radii.begin();
  const bool whole = !radii.finish(std::nullopt).cut_short;
  return radii.findings(whole);
}

AuditResult joined_audit(const Graph& graph, const Dataset& data, const AuditOptions& options,
                         std::span<const std::string> findings) {
  Opening opening(graph, data, options);
  auto& [budget, monitor, scope, assumptions, outputs, targets, subject, inputs, domain,
         radii_domain] = opening;
  const bool classifier = !targets.classes.empty();
  std::optional<RadiusSearch> radii;
  if (classifier) {
    radii.emplace(subject, radii_domain);
    findings.empty() ? radii->begin() : radii->adopt(findings);
  }
  std::optional<CanonResult> form = canonical_form(subject, domain, assumptions);
  Question question;
  question.domain = domain;
  RowsFloor floor = rows_floor(subject, domain, subject.seconds_left() * (classifier ? 0.15 : 0.5));
  const double seconds = subject.seconds_left() * (classifier ? 0.25 : 0.95);
  AuditResult result{.domain = domain,
                     .constant = certify(graph, subject.search("bracket", question, seconds)),
                     .rows = data.size(),
                     .mse = mean_square_error(outputs.value, targets.values),
                     .label_variance = mean_variance(targets.values),
                     .data_floor = std::move(floor),
                     .assumptions = std::move(assumptions)};
  if (form) {
    result.kinks = kink_audit(std::move(*form), domain, result.constant.bracket.upper());
  }
  if (const Network* network = graph.two_layer()) {
    if (const Index size = result.constant.kinks.value_or(network->width()); size > 0) {
      result.rate = std::sqrt(static_cast<double>(data.size()) / static_cast<double>(size));
    }
  }
  apply_law(subject, inputs, result);
  if (radii) {
    result.classifier = radii->finish(known_constant(result, options));
    result.classifier->randomised |= result.constant.bracket.randomised();
  }
  if (result.classifier ? result.classifier->randomised : result.constant.bracket.randomised()) {
    result.assumptions.emplace_back(
        "a bound rests on a randomised test, which a false bound passes with a chance under 2^-64");
  }
  result.interrupted = monitor.stopped();
  result.seconds = monitor.seconds();
  return result;
}

}  // namespace auditing

AuditResult audit(const Graph& graph, const Dataset& data, const AuditOptions& options) {
  return auditing::joined_audit(graph, data, options, {});
}

}  // namespace kinkbound
