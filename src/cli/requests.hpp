// Each command's arguments as the library's options. The Python package reads its keywords here
// too.
#pragma once

#include "cli/arguments.hpp"
#include "kinkbound/audit.hpp"
#include "kinkbound/construct.hpp"
#include "kinkbound/diff.hpp"
#include "kinkbound/fit.hpp"
#include "kinkbound/sample.hpp"
#include "kinkbound/sweep.hpp"

namespace kinkbound::cli {

constexpr std::int64_t kMegabyte = std::int64_t{1} << 20;

CertifyOptions certify_options_from(const Arguments& arguments);
DiffOptions diff_options_from(const Arguments& arguments);
AuditOptions audit_options_from(const Arguments& arguments);
FitOptions fit_options_from(const Arguments& arguments);
FloorOptions floor_options_from(const Arguments& arguments);
PlanOptions plan_options_from(const Arguments& arguments);
DataFloorOptions data_floor_options_from(const Arguments& arguments);
/// All but the dimension and the teacher.
SampleOptions sample_options_from(const Arguments& arguments);
CircleOptions circle_options_from(const Arguments& arguments);
PlantedOptions planted_options_from(const Arguments& arguments);
FiniteDifferenceOptions finite_difference_options_from(const Arguments& arguments);
MatchingOptions matching_options_from(const Arguments& arguments);

void require_sweep_outputs(Arguments arguments, const SweepSpec& spec);

}  // namespace kinkbound::cli
