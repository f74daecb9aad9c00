#include <algorithm>
#include <charconv>
#include <limits>
#include <ranges>

#include "core/text.hpp"
#include "engine/binding/binding.hpp"
#include "noise-models/readers/cells.hpp"

namespace detour::binding {
namespace {

/// A table's rows, cut or padded to `width` cells. They are views of the text that Python holds.
struct Cells {
    Cells(std::string_view text, char separator, std::size_t columns) : width(columns) {
        for (const auto line : std::views::split(text, '\n')) {
            const std::string_view row(line.begin(), line.end());
            const std::size_t first = cells.size();
            tables::split(row, separator, cells);
            if (cells.size() != first + width || std::ranges::count(row, '"') % 2 != 0)
                irregular.push_back(first / width);
            cells.resize(first + width);
        }
    }

    template <class Convert>
    [[nodiscard]] auto column(std::size_t index, Convert convert) const {
        std::vector<decltype(convert(cells.front()))> values;
        for (; index < cells.size(); index += width) values.push_back(convert(cells[index]));
        return values;
    }

    std::size_t width;
    std::vector<std::string_view> cells;
    std::vector<std::size_t> irregular;
};

/// NaN unless the cell is of the usual form. With `per_second` it is a time, and may have a unit.
double usual_number(std::string_view cell, char mark, std::optional<double> per_second) {
    constexpr double unusual = std::numeric_limits<double>::quiet_NaN();
    std::string text = tables::unquoted(cell);
    if (mark != '.' && text.find('.') != std::string::npos) return unusual;
    if (mark != '.') std::ranges::replace(text, mark, '.');
    std::string_view number = trimmed(text);
    if (number.starts_with('+') && !number.starts_with("+-")) number.remove_prefix(1);
    double count = 0;
    const auto [end, error] = std::from_chars(number.begin(), number.end(), count);
    if (error != std::errc()) return unusual;
    if (end == number.end()) return count / per_second.value_or(1);
    const auto unit = time_unit(trimmed({end, number.end()}));
    if (!unit || !per_second) return unusual;
    return count / (static_cast<double>(second) / static_cast<double>(*unit));
}

}  // namespace

void bind_text(nb::module_& module) {
    nb::list units;
    for (const auto& [length, names] : time_units()) units.append(nb::make_tuple(length, names));
    module.attr("TIME_UNITS") = units;
    module.attr("SEPARATORS") = tables::separators;
    module.def("is_grouped", &tables::is_grouped);
    module.def("decimal_mark", &tables::decimal_mark);
    module.def("cells_of", [](std::string_view line, char separator) {
        std::vector<std::string_view> cells;
        tables::split(line, separator, cells);
        std::vector<std::string> texts(cells.size());
        std::ranges::transform(cells, texts.begin(), tables::unquoted);
        return texts;
    });
    nb::class_<Cells>(module, "Cells")
        .def(nb::init<std::string_view, char, std::size_t>(), nb::keep_alive<1, 2>())
        .def_ro("irregular", &Cells::irregular)
        .def("text", [](const Cells& self,
                        std::size_t index) { return self.column(index, tables::unquoted); })
        .def(
            "numbers",
            [](const Cells& self, std::size_t index, char mark, std::optional<double> per_second) {
                return to_array(self.column(index, [&](std::string_view cell) {
                    return usual_number(cell, mark, per_second);
                }));
            },
            nb::arg(), nb::arg(), nb::arg().none());
}

}  // namespace detour::binding
