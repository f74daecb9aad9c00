// Rows of start and duration: Netgauge's output, plain text, and CSV.

#include <algorithm>
#include <deque>
#include <utility>

#include "noise-models/readers/cells.hpp"
#include "noise-models/readers/header.hpp"
#include "noise-models/readers/tasks.hpp"

namespace detour::traces {
namespace {

constexpr std::size_t longest_line = 4096;

/// The units that a line names in brackets, such as both of "Time [ns]  duration [ns]".
std::vector<Picoseconds> units_in(std::string_view line) {
    std::vector<Picoseconds> units;
    for (std::size_t open = 0; (open = line.find_first_of("[(", open)) != std::string_view::npos;) {
        ++open;
        const std::string_view name = line.substr(open, line.find_first_of("])", open) - open);
        // Only symbols count, since a remark may well say "(seconds)" twice.
        const auto unit = time_unit(trimmed(name, " "));
        if (unit && !has(name, "sec")) units.push_back(*unit);
    }
    return units;
}

/// A cell's number, and the unit that follows it, if any.
std::pair<std::string_view, std::optional<Picoseconds>> with_unit(std::string_view cell) {
    cell = trimmed(cell, padding);
    if (cell.empty() || is_digit(cell.back())) return {cell, std::nullopt};
    const std::size_t digits = cell.find_last_of("0123456789.") + 1;
    const auto unit = unit_named(lower_case(trimmed(cell.substr(digits))));
    return {unit ? trimmed(cell.substr(0, digits)) : cell, unit};
}

bool is_time(std::string_view cell) {
    // Nearly every cell is plain digits, which need not be parsed twice.
    const auto* end = std::ranges::find_if_not(cell, is_digit);
    if (end != cell.end() && *end == '.') end = std::find_if_not(end + 1, cell.end(), is_digit);
    if (end == cell.end() && !cell.empty() && cell != "." && cell.size() < 19) return true;
    return number(with_unit(cell).first, 1).has_value();
}

bool parts_fields(char c) { return !is_digit(c) && c != ',' && is_among(c, padding); }

/// The two fields of a row. A comma separates only where nothing else does.
std::pair<std::string_view, std::string_view> fields(std::string_view row) {
    if (!is_digit(row.back())) {
        const std::size_t unit = row.find_first_of("sS");
        if (unit < row.size() - 1 && is_among(row[unit + 1], padding) &&
            is_time(row.substr(0, unit + 1)))
            return {row.substr(0, unit + 1), row.substr(unit + 1)};
    }
    const auto* cut = std::ranges::find_if(row, parts_fields);
    if (cut == row.end()) cut = std::ranges::find(row, ',');
    if (cut == row.end()) return {row, {}};
    return {{row.begin(), cut}, {cut + 1, row.end()}};
}

class Parser {
  public:
    Parser(Lines lines, const TraceOptions& options)
        : lines_(std::move(lines)),
          options_(options),
          given_unit_(given_unit(options)),
          cpus_(options.cpu),
          tasks_(options) {}

    std::vector<Detour> parse() {
        while (lines_.next()) read_line(trimmed(lines_.line(), padding));
        close_run();
        if (unclear_line_ > 0 && !decimal_commas_) {
            lines_.fail_at(
                unclear_line_,
                "its comma may mark decimals or thousands. Save the file with decimal points and "
                "no thousands separators.");
        }
        if (runs_ == 0) {
            require_none_skipped();
            lines_.fail_file(
                "there are no detours. Give rows of start and duration, under a header that names "
                "them if there are more columns, or the output of Netgauge, FWQ, FTQ, sysjitter, "
                "ftrace, trace-cmd or perf.");
        }
        tasks_.require_found(lines_);
        if (detours_.empty()) {
            lines_.fail_file("there is no run " + std::to_string(options_.run.value_or(0)) +
                             ". Choose a run from 1 to " + std::to_string(runs_) + ".");
        }
        if (options_.frequency && !in_cycles_) lines_.fail_file(needless_frequency);
        return std::move(detours_);
    }

  private:
    struct Row {
        Wide start;
        Picoseconds duration;
        std::int64_t line;
    };

    void read_line(std::string_view line) {
        if (line.empty()) return;
        if (line.size() > longest_line) {
            lines_.fail(
                "the line is longer than 4096 bytes. Give a text file with a detour a line.");
        }
        if (wide_ && read_wide(line, *wide_)) return;
        const auto [first, rest] = fields(line);
        if (is_error_cell(first) && is_time(rest)) fail_row();
        const bool both = is_time(first) && is_time(rest);
        if (both) {
            // Commas cannot both separate and mark decimals: that is a third column.
            if (is_among(',', trimmed(rest, padding)) && std::ranges::none_of(line, parts_fields))
                fail_row();
            wide_.reset();
            if (options_.cpu) fail_no_cpus();
            if (tasks_.chooses()) fail_no_tasks();
            const bool swapped = narrow_.start.index == 1;
            rows_.push_back(row_of(narrow_, swapped ? rest : first, swapped ? first : rest));
            return;
        }
        const std::string lower = lower_case(lines_.line());
        const bool is_row =
            !line.starts_with('#') &&
            (in_rows() || ((has_units_ || named_) && (is_time(first) || is_time(rest))));
        if (is_row && units_in(lower).size() != 2 && !header_in(lower)) fail_row();
        read_remark(lower);
    }

    /// Reads the line if it is a row under a header of more than two columns.
    bool read_wide(std::string_view line, const Header& header) {
        split(lines_.line(), header.separator, cells_);
        const bool fits = cells_.size() >= header.width;
        const std::string_view start = fits ? cells_[header.start.index] : "";
        const std::string_view length = fits ? cells_[header.length.index] : "";
        if (line.starts_with('#') && !(fits && is_error_cell(cells_.front()))) return false;
        if (header.ambiguous && is_time(start)) {
            lines_.fail(
                "the header has two columns for the start, the duration or the CPU. Rename one.");
        }
        if (!is_time(start) || !is_time(length)) {
            if (in_wide_rows_ && !header_in(lower_case(lines_.line()))) fail_row();
            if (skipped_line_ == 0) skipped_line_ = lines_.place();
            return false;
        }
        require_none_skipped();
        if (!std::ranges::all_of(std::span(cells_).subspan(header.width), &std::string_view::empty))
            fail_row();
        if (const std::string_view label = cells_.front();
            label.size() <= 5 && (lower_case(label) == "total" || lower_case(label) == "sum")) {
            lines_.fail("a row of totals is no detour. Remove it.");
        }
        in_wide_rows_ = true;
        if (header.cpu) {
            const std::string_view cell = cells_[*header.cpu];
            const auto cpu = whole(cell.substr(0, cell.size() - (cell.ends_with(".0") ? 2 : 0)));
            if (!cpu) lines_.fail(excerpt(cell) + " is no CPU. Give its number.");
            if (!cpus_.takes(*cpu)) {
                if (tasks_.seeks()) tasks_.excludes(task_in(header));
                return true;
            }
        } else if (options_.cpu) {
            fail_no_cpus();
        }
        const Row row = row_of(header, start, length);
        if (!tasks_.chooses() || tasks_.takes(task_in(header)) != nullptr) {
            rows_.push_back(row);
        } else {
            left_out_.add(row.start, row.start + row.duration);
        }
        return true;
    }

    /// The process of the row in `cells_`. Valid until the next call.
    Task task_in(const Header& header) {
        if (!header.task && !header.pid) fail_no_tasks();
        task_name_ = lower_case(cells_[header.task.value_or(header.pid.value_or(0))]);
        const auto pid = whole(header.pid ? cells_[*header.pid] : task_name_);
        return {.name = task_name_, .pid = pid.value_or(-1), .group = {}};
    }

    [[noreturn]] void fail_no_cpus() const {
        lines_.fail("the rows have no column named cpu. Leave cpu out.");
    }

    [[noreturn]] void fail_no_tasks() const {
        lines_.fail("the rows have no column named process or pid. Leave process and exclude out.");
    }

    void require_none_skipped() const {
        if (skipped_line_ > 0) {
            lines_.fail_at(skipped_line_,
                           "the line is not a start and a duration, in as many columns as the "
                           "header names. Mend or remove it.");
        }
    }

    [[nodiscard]] bool in_rows() const { return in_wide_rows_ || !rows_.empty(); }

    [[noreturn]] void fail_row() const {
        lines_.fail(excerpt(trimmed(lines_.line(), padding)) +
                    " is not a start and a duration, in as many columns as the header names. Mend "
                    "or remove the line, or name further columns; if the file breaks off here, "
                    "copy it again.");
    }

    void read_remark(const std::string& line) {
        if (has(line, "benchmark method")) {
            close_run();
            if (!has(line, "selfish")) {
                lines_.fail(
                    "this is not the selfish-detour benchmark, so its rows are no detours. "
                    "Measure with Netgauge's selfish method.");
            }
            awaits_footer_ = true;
        } else if (has(line, "cpu overhead due to noise") || has(line, "measurement period")) {
            awaits_footer_ = false;
            close_run();
        } else {
            read_header(line);
        }
    }

    void read_header(const std::string& line) {
        // Among rows, a comment that merely uses the columns' words changes nothing.
        const bool is_aside = in_rows() && trimmed(line, padding).starts_with('#');
        const auto header = header_in(line);
        const auto units = units_in(line);
        if (header && is_aside && !header->start.unit && units.size() != 2) return;
        if (header && header->width > 2) {
            wide_ = header;
            skipped_line_ = 0;
        } else if (header) {
            wide_.reset();
            const Header before = std::exchange(narrow_, *header);
            const bool swapped = before.start.index != header->start.index;
            if (!header->start.unit)
                narrow_.start.unit = (swapped ? before.length : before.start).unit;
            if (!header->length.unit)
                narrow_.length.unit = (swapped ? before.start : before.length).unit;
            named_ = true;
            has_units_ = narrow_.start.unit && narrow_.length.unit;
            return;
        }
        if (units.size() != 2) return;
        const std::size_t between = line.find_first_of("])");
        const auto names_length = [&](std::size_t from, std::size_t to) {
            return line.find("dur", from) < to || line.find("length", from) < to;
        };
        // A line of units alone belongs to the names above it.
        if (!named_ || has_units_ || line.find_first_of("[(") != line.find_first_not_of("# \t\"")) {
            const bool swapped = names_length(0, between) && !names_length(between, line.size());
            narrow_ = {};
            if (swapped) std::swap(narrow_.start, narrow_.length);
        }
        narrow_.start.unit = units[narrow_.start.index];
        narrow_.length.unit = units[narrow_.length.index];
        has_units_ = true;
    }

    Wide time_in(std::string_view cell, std::optional<Picoseconds> column_unit) {
        auto [digits, unit] = with_unit(cell);
        if (!unit) unit = column_unit ? column_unit : given_unit_;
        const auto time = number(digits, unit == cycles ? 1000 : unit.value_or(1));
        if (!time) fail_row();
        if (!unit && digits != "0") {
            lines_.fail(
                "the file names no unit for its times. Give one, such as unit=\"ns\", or add the "
                "header line '# start [ns] duration [ns]'. For FTQ's times and counts, give "
                "format=\"ftq\".");
        }
        note_comma(digits);
        if (unit != cycles) return *time;
        in_cycles_ = true;
        return from_cycles(lines_, *time, options_.frequency);
    }

    Row row_of(const Header& header, std::string_view start_cell, std::string_view length_cell) {
        if (given_unit_ && header.start.unit && header.length.unit &&
            (header.start.unit != given_unit_ || header.length.unit != given_unit_)) {
            lines_.fail("the header names another unit than unit=\"" + options_.unit +
                        "\". Leave unit out, or correct the header.");
        }
        const Wide start = time_in(start_cell, header.start.unit);
        const Wide duration =
            time_in(length_cell, header.length.unit) - (header.length_is_end ? start : 0);
        if (duration < 0 || duration > longest_period) {
            lines_.fail("the duration is negative or over 30 days. Correct the row or the unit.");
        }
        lines_.require_room(rows_.size() + detours_.size());
        return {.start = start, .duration = saturate(duration), .line = lines_.place()};
    }

    /// "1,500" may be one and a half, or fifteen hundred. Any other use of the comma settles it.
    void note_comma(std::string_view field) {
        if (!is_among(',', field)) return;
        const bool unclear = !tables::decimal_mark(field);
        decimal_commas_ = decimal_commas_ || !unclear;
        if (unclear && unclear_line_ == 0) unclear_line_ = lines_.place();
    }

    void close_run() {
        if (awaits_footer_) {
            lines_.fail(
                "the run breaks off before Netgauge's closing '# CPU overhead' line, so the file "
                "is truncated. Copy it again, or add that line to use the rows as they are.");
        }
        in_wide_rows_ = false;
        cpus_.require_one(lines_);
        if (!left_out_.empty) keep_span(std::exchange(left_out_, {}));
        if (rows_.empty()) return;
        ++runs_;
        if (options_.run.value_or(runs_) == runs_) append_run();
        rows_.clear();
    }

    /// The rows that were left out become quiet time, which a last row of no duration closes.
    void keep_span(Span span) {
        if (rows_.empty()) rows_.push_back({.start = span.begin, .duration = 0, .line = 0});
        for (const Row& row : rows_) span.add(row.start, row.start + row.duration);
        const Wide first = std::ranges::min(rows_, {}, &Row::start).start;
        rows_.push_back(
            {.start = first + span.end - span.begin, .duration = 0, .line = lines_.place()});
    }

    void append_run() {
        put_in_order(rows_, &Row::start);
        const Wide shift = end_ - rows_.front().start;
        if (detours_.empty()) detours_.reserve(rows_.size());
        std::int64_t previous_line = 0;
        for (const Row& row : rows_) {
            const Wide start = row.start + shift;
            if (start < end_) {
                lines_.fail_at(row.line,
                               "this detour starts before the one of line " +
                                   std::to_string(previous_line) +
                                   " ends. Merge the two; if the file holds several runs, keep "
                                   "Netgauge's header between them.");
            }
            if (start + row.duration > longest_period) lines_.fail_at(row.line, too_long);
            detours_.push_back({.start = saturate(start), .duration = row.duration});
            end_ = saturate(start + row.duration);
            previous_line = row.line;
        }
    }

    Lines lines_;
    const TraceOptions& options_;
    std::optional<Picoseconds> given_unit_;
    CpuFilter cpus_;
    TaskFilter tasks_;
    std::string task_name_;
    Span left_out_;
    Header narrow_;
    std::optional<Header> wide_;
    std::vector<std::string_view> cells_;
    bool named_ = false;
    bool has_units_ = false;
    bool in_wide_rows_ = false;
    bool in_cycles_ = false;
    bool awaits_footer_ = false;
    bool decimal_commas_ = false;
    std::int64_t unclear_line_ = 0;
    std::int64_t skipped_line_ = 0;  ///< Under a wide header, and no row of it.
    int runs_ = 0;
    std::deque<Row> rows_;  ///< A vector would copy millions of them each time it grows.
    std::vector<Detour> detours_;
    Picoseconds end_ = 0;
};

}  // namespace

std::vector<Detour> read_table(Lines lines, const TraceOptions& options) {
    return Parser(std::move(lines), options).parse();
}

}  // namespace detour::traces
