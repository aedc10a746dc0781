#include <algorithm>

#include "analysis/audit/head.hpp"
#include "analysis/audit/shares.hpp"
#include "base/require.hpp"
#include "base/run_monitor.hpp"
#include "commands/data_options.hpp"
#include "commands/list_options.hpp"
#include "commands/question_options.hpp"
#include "commands/shared_options.hpp"
#include "commands/value_options.hpp"
#include "report/audit.hpp"
#include "report/text.hpp"

namespace kinkbound::commands {
namespace {

AuditOptions audit_options_from(const Call& call) {
  AuditOptions options;
  options.radii = call.numbers("radii");
  require(!call.has("radii") || !options.radii.empty(), "`radii` names no radius");
  options.task = task_from(call);
  options.classes = call.list("classes");
  options.noise = call.number("noise");
  options.delta = call.number("delta").value_or(options.delta);
  options.time_limit = call.number("time_limit").value_or(options.time_limit);
  options.seed = call.integer("seed").value_or(0);
  options.run = call.run_control();
  return options;
}

std::vector<OptionGroup> audit_groups() {
  OptionGroup where = domain_options();
  where.options[0].help =
      "all, ball:R, sphere, box:LO,HI, FILE.vnnlib, box or model\n"
      "(default: the law's domain if the inputs suit it, or else all)";
  return {{"Options",
           {{"MODEL", kRepeated, "The network, or several to compare in one table"},
            kDataArgument,
            {"html", "FILE", "Also save the audit as one page with plots"},
            {"time_limit", "SECONDS", "For each model (default: 10)"},
            {"seed", "N", "Seed of the random starts (default: 0)"},
            kThreadsOption}},
          data_options(),
          {"Classes",
           {kTaskOption,
            {"classes", "A,B,...",
             "The label of each output in turn; for one logit, the negative\n"
             "class first (default: the outputs' names, or sorted)"},
            {"radii", "R,...", "The radii to try for each row (default: a few round ones)"},
            {"norm", "NORM", "Of the radii: 2 (default), inf or 1"},
            kInputScaleOption,
            {"input", "K,...",
             "Within a radius, only these inputs change: names, numbers\n"
             "from 0, or ranges"}}},
          {"The law",
           {{"noise", "VARIANCE",
             "Your statement of the labels' variance given the input\n"
             "(default: labels -1 and 1 are fair coins; others unknown)"},
            {"delta", "P", "Failure probability of the law's floor (default: 0.01)"}}},
          where,
          model_options()};
}

/// The arguments that name the models.
std::vector<std::string> model_arguments(const Call& call) {
  std::vector<std::string> names;
  while (call.has(repeated_name("MODEL", names.size()))) {
    names.push_back(repeated_name("MODEL", names.size()));
  }
  return names.empty() ? std::vector<std::string>{"MODEL"} : names;
}

/// May take the head off the model.
AuditOptions options_for(GraphModel& model, const Dataset& data, AuditOptions options) {
  // Words that name the outputs give their order, which need not be the sorted one.
  if (options.classes.empty() && !data.classes.empty() &&
      std::ranges::is_permutation(data.classes, model.output_names)) {
    options.classes = model.output_names;
  }
  auditing::take_classifiers_logits(model, data, options);
  return options;
}

/// The first model that has any radius settles the radii of the rest.
std::vector<report::AuditedModel> audit_each(const Call& call, std::vector<GraphModel>& models,
                                             const Dataset& data, AuditOptions options) {
  const std::vector<std::string> names = model_arguments(call);
  const RowSharing sharing(call);
  std::vector<report::AuditedModel> audits;
  for (size_t k = 0; k < models.size() && (k == 0 || !audits.back().result.interrupted); ++k) {
    try {
      const AuditOptions own = options_for(models[k], data, options);
      audits.push_back({{call[names[k]], models[k], call["DATA"], data},
                        auditing::joined_audit(models[k].graph, data, own, sharing.findings())});
      audits.back().result.seconds += sharing.seconds();
    } catch (const InputError& error) {
      refuse("{}{}", models.size() > 1 ? printable(call[names[k]]) + ": " : "", error.what());
    } catch (const Interrupted&) {
      if (audits.empty()) {
        throw;
      }
      audits.back().result.interrupted = true;
    }
    if (const std::optional<ClassifierAudit>& classifier = audits.back().result.classifier) {
      options.radii = classifier->grid;
    }
  }
  return audits;
}

Exit run_audit(Call& call) {
  AuditOptions options = audit_options_from(call);
  const RunMonitor reading(options.run);
  std::vector<GraphModel> models;
  for (const std::string& name : model_arguments(call)) {
    call.require_writable("html", {name, "DATA", "labels"});
    models.push_back(graph_from(call, name, io::Purpose::audit));
  }
  Dataset data = dataset_from(call);
  match_columns(data, models);
  for (GraphModel& model : models) {
    name_after_data(call, data, model);
  }
  if (has_domain(call)) {
    options.domain = domain_from(call, models[0]);
  }
  Question question = question_from(call, models[0]);
  options.norm = question.norm;
  options.input_scale = std::move(question.input_scale);
  options.inputs = std::move(question.inputs);
  options.time_limit =
      std::max(0.0, options.time_limit - reading.seconds() / static_cast<double>(models.size()));
  call.begin_work();
  if (RowSharing(call).is_worker()) {
    const AuditOptions own = options_for(models[0], data, options);
    call.answer.certificate =
        auditing::audit_findings(models[0].graph, data, own, call.required_integer("part"),
                                 call.required_integer("parts", 1));
    return Exit::answered;
  }
  const std::vector<report::AuditedModel> audits = audit_each(call, models, data, options);
  if (!call.has("MODEL")) {
    call.report(report::comparison_text, report::comparison_json, audits);
    call.report_page("Audit of " + report::counted(std::ssize(audits), "model"),
                     [&] { return report::comparison_html(audits); });
    return Exit::answered;
  }
  const report::AuditedModel& one = audits[0];
  call.report(report::audit_text, report::audit_json, one.sources, one.result);
  call.report_page(page_title("Audit of", call["MODEL"]),
                   [&] { return report::audit_html(one.sources, one.result); });
  return Exit::answered;
}

const Registration kAuditCommand({
    .rank = 15,
    .name = "audit",
    .summary = "Judge a network on its data: fit, bracket, floors and certified radii",
    .groups = audit_groups(),
    .examples = {"model.onnx data.csv --html audit.html",
                 "model.onnx images.npy --labels classes.npy --norm inf --domain box:0,1",
                 "first.onnx second.onnx data.csv --radii 0.1,0.2",
                 "model.onnx iris.csv --label species --classes virginica,setosa,versicolor",
                 "model.onnx noisy.csv --noise 0.25 --json"},
    .run = run_audit,
});

}  // namespace
}  // namespace kinkbound::commands
