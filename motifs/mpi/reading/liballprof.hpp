#pragma once

#include "motifs/mpi/reading/liballprof_communicators.hpp"
#include "motifs/mpi/reading/text_reader.hpp"

namespace detour::reading {

/// Reads lines of the form `name:start:arguments:end`, and models what liballprof and liballprof2
/// have in common. They differ in how they tell of times, datatypes and requests.
class LiballprofReader : public TextReader {
  public:
    LiballprofReader(RankBuilder& rank, RankText file, CallNames& names, Splits& splits)
        : TextReader(rank, file), names_(names), communicators_(rank, splits) {}

  protected:
    struct Times {
        Wide start;
        Wide end;
    };

    /// What a probe tells of a message.
    struct Sighting {
        std::optional<bool> found;
        std::string_view peer;
        std::string_view tag;
    };

    /// Sets `name_`, and `fields_` to the arguments.
    virtual Times parse(std::string_view line) = 0;

    virtual Communicators::Found communicator(std::string_view field) = 0;
    virtual Wide size(std::string_view count, std::string_view datatype) = 0;
    virtual Sighting sighting() = 0;

    /// The address or the handle of a new request.
    virtual Wide new_request(std::string_view field) = 0;
    virtual void begin(Wide request, std::optional<Row> row) = 0;

    /// For a wait or a test. Returns whether it is certain what that completed.
    virtual bool complete() = 0;

    /// For the calls that `call` does not know. Returns whether it is local or modelled.
    virtual bool other_call() = 0;

    virtual void cartesian(const Communicator& /*made*/) {}
    virtual void fill_in_counts() {}

    static Wide picoseconds(std::string_view microseconds);

    /// Starts a persistent request, and returns whether it is modelled.
    bool start(Wide request);

    [[nodiscard]] bool is(std::string_view name) const { return name_->text == name; }
    [[nodiscard]] bool has_begun() const { return origin_.has_value(); }

    /// The fields of a message, and a send's mode.
    template <class Text>
    struct Message {
        std::optional<Mode> mode;
        const Communicator* on;
        Text count;
        Text datatype;
        Text peer;
        Text tag;
    };

    struct Persistent {
        std::uint32_t line;  ///< Where its request was first defined.
        Message<std::string> message;
    };

    CallNames& names_;
    Communicators communicators_;
    std::map<Wide, Persistent> persistent_;
    const CallName* name_ = nullptr;
    Fields fields_;

  private:
    /// Which of the calls on a communicator a name is.
    enum class Family : std::uint8_t {
        send,
        receive,
        exchange,
        probe,
        collective,
        creation,
        inquiry,
        other
    };

    State read(std::string_view line) final;
    State resume() final;

    Family family();
    std::optional<std::int64_t> communicator_field(Family family);

    /// Returns whether the call is local or modelled.
    bool call(Family family, const Communicator* on);

    void single_message(std::optional<Mode> mode, const Communicator* on);
    void exchange(const Communicator* on);
    void probe(const Communicator* on);
    bool receive_matched();
    void collective(const Communicator& on);
    Wide collective_size(const Communicator& on, Wide root);

    template <class Text>
    std::optional<Row> post(const Message<Text>& message);

    /// Nothing for MPI_PROC_NULL.
    [[nodiscard]] std::optional<Wide> peer_of(std::string_view field) const;

    [[nodiscard]] bool is_immediate() const { return name_->text.starts_with("MPI_I"); }

    struct Match {
        std::uint32_t line;  ///< Of the first probe with its address.
        std::optional<Row> row;
    };

    std::optional<Wide> origin_;
    Wide last_end_ = 0;
    std::map<const CallName*, Family> families_;
    /// The address and the row, if any, of each message that a probe matched, oldest first.
    std::vector<std::pair<std::string, std::optional<Row>>> matched_;
    std::map<std::string, Match> last_improbe_;  ///< By the address of its message.
    Fields counts_;
};

/// For the first format, which has sizes and addresses.
std::unique_ptr<TextReader> liballprof1_reader(RankBuilder& rank, RankText file, CallNames& names,
                                               Splits& splits);

/// For liballprof2, which has handles.
std::unique_ptr<TextReader> liballprof2_reader(RankBuilder& rank, RankText file, CallNames& names,
                                               Splits& splits);

}  // namespace detour::reading
