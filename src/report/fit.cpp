#include "report/fit.hpp"

#include <fmt/core.h>

#include "formats/containers/file.hpp"
#include "kinkbound/floor.hpp"
#include "report/audit_words.hpp"
#include "report/bounds.hpp"
#include "report/certify.hpp"
#include "report/json.hpp"
#include "report/text.hpp"

namespace kinkbound::report {
namespace {

Model fitted_model(const Dataset& data, const FitResult& result) {
  Model model{result.network, data.assumptions};
  std::ranges::copy(result.assumptions, std::back_inserter(model.assumptions));
  return model;
}

CertifyOptions fitted_question(const FitOptions& options) {
  CertifyOptions proof;
  proof.question.domain = options.domain;
  return proof;
}

std::string fit_target_text(const FitOptions& options, const FitResult& result) {
  const std::string target = options.mse ? fmt::format("MSE <= {}", *options.mse)
                                         : fmt::format("L <= {}", options.lipschitz.value_or(0));
  if (result.target_met) {
    return target + " is met";
  }
  return target + " is NOT met; this is the best network found" +
         (result.interrupted ? "" : ": try more `width` or `steps`");
}

std::string fit_classes_text(const FitResult& result, Index rows) {
  const std::string first = in_quotes(result.classes.front());
  const std::string last = in_quotes(result.classes.back());
  return fmt::format("accuracy {} ({} of {}); {}", audit_words::percent_down(result.correct, rows),
                     result.correct, rows,
                     result.classes.size() == 2
                         ? fmt::format("-1 stands for {} and 1 for {}", first, last)
                         : fmt::format("one-hot outputs for {} to {}, sorted", first, last));
}

std::string form_limit_lines(double limit, Penalty penalty) {
  return wrapped_after(
      "Limit     ",
      fmt::format("test U: if the labels are coin flips, no training of this width takes the {} "
                  "under {} at this error, with probability {}. That limits the form which fit "
                  "trains, and is no floor on the constant.",
                  penalty == Penalty::certified ? "scale s" : "path norm", decimal_down(limit, 4),
                  1 - LawSetting().delta));
}

const char* penalty_name(Penalty penalty) {
  return penalty == Penalty::certified ? "certified" : "path-norm";
}

}  // namespace

std::string fit_text(std::string_view file, const Dataset& data, const FitOptions& options,
                     const FitResult& result, std::optional<double> form_limit) {
  CertifyResult constant = result.constant;
  // The advice for these ends of a search is about `certify`'s own options.
  constant.status = Status::closed;
  std::string text =
      certify_text(file, fitted_model(data, result), fitted_question(options), constant);
  text += labelled_line("Data", audit_words::data_summary(data));
  text += labelled_line(
      "Training", fmt::format("{} steps of {} rows against the {} bound, {:.2f} s{}", result.steps,
                              result.batch, penalty_name(options.penalty), result.training_seconds,
                              result.interrupted ? ", interrupted" : ""));
  text += labelled_line("Fit", fmt::format("MSE {:.6g}, against {:.4g} for a constant", result.mse,
                                           result.label_variance));
  if (!result.classes.empty()) {
    text += labelled_line("Classes", fit_classes_text(result, data.size()));
  }
  if (form_limit) {
    text += form_limit_lines(*form_limit, options.penalty);
  }
  return text + labelled_line("Target", fit_target_text(options, result));
}

std::string fit_json(std::string_view file, const Dataset& data, const FitOptions& options,
                     const FitResult& result, std::optional<double> form_limit) {
  Json fields = {{"target_met", result.target_met},
                 {"mse", result.mse},
                 {"label_variance", result.label_variance},
                 {"samples", data.size()}};
  fields["target"] = options.mse ? Json{{"mse", *options.mse}}
                                 : Json{{"lipschitz", options.lipschitz.value_or(0)}};
  if (!result.classes.empty()) {
    fields["classes"] = result.classes;
    fields["accuracy"] = static_cast<double>(result.correct) / static_cast<double>(data.size());
  }
  if (form_limit) {
    fields["form_limit"] = *form_limit;
  }
  fields["training"] = {{"penalty", penalty_name(options.penalty)},
                        {"steps", result.steps},
                        {"batch", result.batch},
                        {"seconds", result.training_seconds}};
  fields["interrupted"] = result.interrupted;
  fields.update(
      certify_fields(file, fitted_model(data, result), fitted_question(options), result.constant));
  return json_text(fields);
}

}  // namespace kinkbound::report
