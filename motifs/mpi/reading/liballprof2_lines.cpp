#include "motifs/mpi/reading/liballprof2_lines.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "motifs/mpi/reading/fields.hpp"

namespace detour::reading {
namespace {

/// Takes a number and then that mark off the text, if it starts so.
bool take_number(std::string_view& text, char mark) {
    if (text.starts_with('-')) text.remove_prefix(1);
    if (take_digits(text).empty() || !text.starts_with(mark)) return false;
    text.remove_prefix(1);
    return true;
}

/// The length of the `0x7ffc1000` or `(nil)` that the text ends with, or 0.
std::size_t pointer_length(std::string_view text) {
    const auto ends_with = [&](std::string_view end) {
        return text.size() >= end.size() &&
               lower_case(text.substr(text.size() - end.size())) == end;
    };
    std::size_t digits = 0;
    for (; !text.empty() && is_among(lower_case(text.back()), "0123456789abcdef"); ++digits)
        text.remove_suffix(1);
    if (digits > 0) return ends_with("0x") ? digits + 2 : 0;
    return ends_with("(nil)") ? 5 : 0;
}

/// A status is `pointer:[source,tag,error]`.
void flatten_statuses(std::string_view line, std::string& flat) {
    flat.clear();
    for (std::size_t at = line.find(":["); at != line.npos; at = line.find(":[")) {
        const std::size_t pointer = pointer_length(line.substr(0, at));
        const std::string_view status = line.substr(at + 2);
        std::string_view rest = status;
        const bool has_envelope = pointer > 0 && take_number(rest, ',') && take_number(rest, ',');
        const std::size_t envelope = status.size() - rest.size() - 1;
        if (has_envelope && take_number(rest, ']')) {
            flat.append(line.substr(0, at - pointer)).append(status.substr(0, envelope));
            line = rest;
        } else {
            flat += line.substr(0, at + 2);
            line = status;
        }
    }
    flat += line;
}

/// A list is `pointer,length[`, and only after MPI_Pcontrol(2) it goes on with `a;b;]:`.
void flatten_lists(std::string_view line, std::string& flat) {
    flat.clear();
    for (std::size_t at = line.find(','); at != line.npos; at = line.find(',')) {
        flat += line.substr(0, at);
        line.remove_prefix(at + 1);
        std::string_view rest = line;
        if (!take_number(rest, '[')) {
            flat += ',';
            continue;
        }
        flat += ':';
        const std::string_view elements = rest.substr(0, rest.find_first_of(":[]"));
        if (rest.substr(elements.size()).starts_with("]:") &&
            (elements.empty() || elements.ends_with(';'))) {
            std::ranges::replace_copy(elements.substr(0, elements.size() - 1),
                                      std::back_inserter(flat), ';', ',');
            rest.remove_prefix(elements.size() + 2);
        }
        flat += ':';
        line = rest;
    }
    flat += line;
}

}  // namespace

std::string_view LineFlattener::operator()(std::string_view line) {
    flatten_statuses(stripped(line.substr(0, line.find('#'))), without_statuses_);
    flatten_lists(without_statuses_, flat_);
    return flat_;
}

}  // namespace detour::reading
