#include <exception>
#include <vector>

#include "kinkbound/error.hpp"
#include "python/call.hpp"

namespace kinkbound::python {
namespace {

std::vector<void (*)(nb::module_&)>& definitions() {
  static std::vector<void (*)(nb::module_&)> all;
  return all;
}

// `type` names a class in kinkbound._errors.
void set_error(const char* type, const std::exception& error) {
  const nb::object raised =
      nb::module_::import_("kinkbound._errors").attr(type)(to_text(error.what()));
  PyErr_SetObject(raised.type().ptr(), raised.ptr());
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const InputError& error) {
    set_error("InputError", error);
  } catch (const CertificateRejected& error) {
    set_error("CertificateRejected", error);
  } catch (const Interrupted& error) {
    set_error("Interrupted", error);
  }
}

void define_module(nb::module_& module) {
  nb::register_exception_translator(translate);
  module.attr("VERSION") = KINKBOUND_VERSION;
  module.attr("DEFAULTS") = nb::dict();
  for (const auto define : definitions()) {
    define(module);
  }
}

}  // namespace

Binding::Binding(void (*define)(nb::module_&)) { definitions().push_back(define); }

}  // namespace kinkbound::python

NB_MODULE(_core, module) { kinkbound::python::define_module(module); }  // NOLINT: nanobind's code
