#include <chrono>
#include <future>

#include "core/error.hpp"
#include "engine/binding/binding.hpp"
#include "engine/lockstep/kernels.hpp"

namespace detour::binding {

void watch(const nb::object& report, const std::function<void(Progress&)>& work) {
    Progress progress;
    std::future<void> done = std::async(std::launch::async, [&] {
        watched_by = &progress;
        work(progress);
    });
    const auto finished_soon = [&] {
        const nb::gil_scoped_release released;
        return done.wait_for(std::chrono::milliseconds(50)) == std::future_status::ready;
    };
    try {
        while (!finished_soon()) {
            if (PyErr_CheckSignals() != 0) throw nb::python_error();
            if (!report.is_none()) report(progress.fraction.load());
        }
    } catch (...) {
        progress.stop = true;
        // The work may be waiting to call Python.
        const nb::gil_scoped_release released;
        done.wait();
        throw;
    }
    done.get();
}

}  // namespace detour::binding

NB_MODULE(_native, module) {
    namespace nb = nanobind;
    // Tracebacks and caches hold native objects past the interpreter's end, which is no leak.
    nb::set_leak_warnings(false);
    nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
        try {
            std::rethrow_exception(thrown);
        } catch (const detour::FieldError& error) {
            const nb::object type =
                nb::module_::import_("detour._base.description").attr("FieldError");
            PyErr_SetObject(type.ptr(), type("", nb::make_tuple(error.field), error.problem).ptr());
        } catch (const detour::Error& error) {
            const nb::object type = nb::module_::import_("detour._base.errors").attr("DetourError");
            PyErr_Format(type.ptr(), "%s", error.what());
        }
    });
    module.attr("TIME_LIMIT") = detour::time_limit;
    module.def("vector_instructions", &detour::vector_instructions);
    detour::binding::bind_text(module);
    detour::binding::bind_trace_readers(module);
    detour::binding::bind_sources(module);
    detour::binding::bind_node_model(module);
    detour::binding::bind_storage(module);
    detour::binding::bind_networks(module);
    detour::binding::bind_programs(module);
}
