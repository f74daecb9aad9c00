#include "sst-components/parts/enclave.hpp"

#include <algorithm>

namespace detour::sst {

class EnclaveComponent : public EnclaveAPI {
  public:
    SST_ELI_REGISTER_SUBCOMPONENT(EnclaveComponent, "detour", "enclave", DETOUR_ELI_VERSION,
                                  "Work that shares the application's cores under the scheduler. "
                                  "It comes from a source, or from a motif that communicates.",
                                  detour::sst::EnclaveAPI)
    SST_ELI_DOCUMENT_PARAMS(
        {"name", "Its name, which also keys its random streams.", nullptr},
        {"cores",
         "The cores of a node that it runs on, such as [0, 1]. Without it, the application's.", ""},
        {"memory", "The bytes a second that each of its cores draws from memory while it runs.",
         "0"},
        {"phases", "Instead of a source: its motif, written as for detour.rank.", ""},
        {"iterations", "How often the motif runs; 0 is once for each batch of data.", "0"},
        {"data", "Bytes in a batch from one of the application's ranks.", "0"},
        {"every", "The application's iterations from one batch to the next.", "1"},
        {"buffers", "Unfinished batches at which the application has to wait.", "1"},
        {"staging_nodes", "Nodes of its own, numbered after the application's; 0 is in situ.", "0"})
    SST_ELI_DOCUMENT_SUBCOMPONENT_SLOTS({"work", "The source of its work.",
                                         "detour::sst::SourceAPI"})
    SST_ELI_DOCUMENT_STATISTICS(
        {"cpu_time", "Time that it ran on this core.", "ps", 1},
        {"mean_latency", "Mean time from a piece's release to its first run.", "ps", 1},
        {"max_latency", "The longest such time.", "ps", 1},
        {"mean_delay", "Mean time from a piece's first run to its end, less its work.", "ps", 1},
        {"max_delay", "The longest such time.", "ps", 1},
        {"mean_backlog", "Work released and not yet run, averaged over time.", "ps", 1},
        {"max_backlog", "The most such work.", "ps", 1},
        {"application_wait", "Time that this core's rank waited for a free buffer.", "ps", 1})

    EnclaveComponent(SST::ComponentId_t id, SST::Params& params)
        : EnclaveAPI(id, params), work_(loadUserSubComponent<SourceAPI>("work")) {
        std::size_t i = 0;
        for (const char* name : {"cpu_time", "mean_latency", "max_latency", "mean_delay",
                                 "max_delay", "mean_backlog", "max_backlog", "application_wait"}) {
            statistics_.at(i++) = registerStatistic<std::uint64_t>(name);
        }
    }

    [[nodiscard]] std::string identity() const override {
        return EnclaveAPI::identity() + (work_ != nullptr ? work_->identity() : "");
    }

    void forget_parameters() override {
        EnclaveAPI::forget_parameters();
        if (work_ != nullptr) work_->forget_parameters();
    }

    [[nodiscard]] Enclave enclave() const override {
        Enclave enclave{required(params(), "name"), nullptr, {}, real_in(params(), "memory", 0)};
        require(
            (work_ != nullptr) != params().contains("phases"),
            "the enclave '" + enclave.name +
                "' needs either a source in its slot 'work' or the parameter phases. Give one.");
        if (work_ != nullptr) enclave.work = work_->source();
        params().find_array("cores", enclave.cores);
        return enclave;
    }

    [[nodiscard]] std::optional<Motif> motif() const override {
        if (work_ != nullptr) return std::nullopt;
        const auto number = [this](const char* key, std::int64_t least) {
            const auto value = integer_in(params(), key, least);
            require(value >= least, std::string(key) + " is too small. Give " +
                                        std::to_string(least) + " or more.");
            return value;
        };
        return Motif{.phases = split(required(params(), "phases"), ';'),
                     .iterations = number("iterations", 0),
                     .data = number("data", 0),
                     .every = number("every", 1),
                     .buffers = number("buffers", 1),
                     .staging_nodes = number("staging_nodes", 0)};
    }

    [[nodiscard]] bool wants_figures() const override {
        return std::ranges::any_of(statistics_, [](auto* s) { return !s->isNullStatistic(); });
    }

    void report(const EnclaveFigures& figures, Picoseconds waited) override {
        std::size_t i = 0;
        const auto add = [&](Picoseconds value) {
            statistics_.at(i++)->addData(static_cast<std::uint64_t>(value));
        };
        add(round_time(figures.ran));
        for (const Tally& tally : {figures.latency, figures.delay, figures.backlog}) {
            add(tally.weight > 0 ? round_time(tally.sum / tally.weight) : 0);
            add(tally.max);
        }
        add(waited);
    }

  private:
    SourceAPI* work_;
    std::array<SST::Statistics::Statistic<std::uint64_t>*, 8> statistics_{};
};

}  // namespace detour::sst
