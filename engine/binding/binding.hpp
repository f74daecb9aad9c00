#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "core/progress.hpp"
#include "node/enclave_figures.hpp"
#include "noise-models/cycle.hpp"

namespace detour::binding {

namespace nb = nanobind;

using Numbers = nb::ndarray<const std::int64_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

void bind_sources(nb::module_& module);
void bind_node_model(nb::module_& module);
void bind_networks(nb::module_& module);
void bind_programs(nb::module_& module);
void bind_storage(nb::module_& module);
void bind_text(nb::module_& module);
void bind_trace_readers(nb::module_& module);

using FigureRow = std::tuple<double, double, std::vector<std::tuple<double, double, Picoseconds>>>;
std::vector<FigureRow> rows_of(const std::vector<EnclaveFigures>& enclaves);

/// Does the work on another thread. Meanwhile this one hands `report` the fraction done, unless it
/// is None, and stops the work if that raises or a signal does.
void watch(const nb::object& report, const std::function<void(Progress&)>& work);

/// What `work` returns, unless a signal stops it.
template <class Work>
auto interruptibly(const Work& work) {
    decltype(work()) result{};
    watch(nb::none(), [&](Progress&) { result = work(); });
    return result;
}

/// A numpy array that takes over the vector's memory.
template <class Number>
nb::object to_array(std::vector<Number> values, std::size_t columns = 0) {
    auto held = std::make_unique<std::vector<Number>>(std::move(values));
    Number* data = held->data();
    const std::size_t size = held->size();
    const nb::capsule owner(held.release(), [](void* vector) noexcept {
        const std::unique_ptr<std::vector<Number>> released(
            static_cast<std::vector<Number>*>(vector));
    });
    using Array = nb::ndarray<nb::numpy, Number>;
    return nb::cast(columns == 0 ? Array(data, {size}, owner)
                                 : Array(data, {size / columns, columns}, owner));
}

}  // namespace detour::binding
