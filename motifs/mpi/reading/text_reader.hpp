#pragma once

#include <functional>
#include <memory>

#include "motifs/mpi/reading/builder.hpp"

namespace detour::reading {

/// What the name of a call says about it. The rules are in `_readers/mpi/names.py`.
struct CallName {
    std::string text;
    bool is_init;
    bool is_local;
    bool is_poll;
    Mode mode;        ///< If it sends.
    Kind collective;  ///< The one that it runs, starts or defines, or else `compute`.
    bool is_rooted;
    bool is_varying;
    std::string layout;  ///< Of a collective's fields in liballprof.
};

/// Asks once about each spelling of a name.
class CallNames {
  public:
    explicit CallNames(std::function<CallName(std::string_view)> describe)
        : describe_(std::move(describe)) {}

    const CallName& operator[](std::string_view spelling) {
        auto found = known_.find(spelling);
        if (found == known_.end()) found = known_.emplace(spelling, describe_(spelling)).first;
        return found->second;
    }

  private:
    std::function<CallName(std::string_view)> describe_;
    std::map<std::string, CallName, std::less<>> known_;
};

/// One rank's file, as UTF-8 with Unix line ends.
struct RankText {
    std::string_view text;
    std::uint32_t titles;  ///< The number of lines before the trace.
};

/// Goes through the lines of one rank, and keeps the builder's line number current.
class TextReader {
  public:
    enum class State : std::uint8_t {
        reading,
        yielding,  ///< Other ranks may know more, but it can go on regardless.
        blocked,   ///< It needs other ranks to be read first.
        done
    };

    TextReader(RankBuilder& rank, RankText file)
        : rank_(rank), trace_(rank.trace), rest_(file.text), titles_(file.titles) {}
    TextReader(const TextReader&) = delete;
    TextReader& operator=(const TextReader&) = delete;
    virtual ~TextReader() = default;

    /// Reads on for some milliseconds at most.
    State advance();

  protected:
    /// A line that is neither blank nor a comment, without blanks at its ends.
    virtual State read(std::string_view line) = 0;

    /// Goes on with a line that had to pause.
    virtual State resume() { return State::reading; }

    virtual void comment(std::string_view /*line*/) {}
    virtual void end() {}

    RankBuilder& rank_;
    TraceBuilder& trace_;

  private:
    std::string_view rest_;
    std::uint32_t titles_;
    std::uint32_t number_ = 0;
    State state_ = State::reading;
};

/// For the files that `detour trace` writes. docs/reference/recording.md defines the format.
std::unique_ptr<TextReader> recorded_reader(RankBuilder& rank, RankText file, CallNames& names);

}  // namespace detour::reading
