// One node's task runtime, in SST's time and on its network.

#include "sst-components/host/station.hpp"

#include <sst/core/component.h>

#include <numeric>

#include "ranks/task_runtime.hpp"
#include "sst-components/host/application.hpp"
#include "sst-components/network/message.hpp"

namespace detour::sst {
namespace {

std::int64_t node_in(const SST::Params& params, const TaskProgram& program) {
    const std::int64_t node = integer_in(params, "node");
    require(node >= 0 && node < program.nodes,
            "node is out of range. Give one from 0 to nodes - 1; tasks have no staging nodes.");
    return node;
}

std::vector<Rank> recorded_ranks(const SST::Params& params, Rank first, Rank cores) {
    std::vector<Rank> ranks;
    if (!params.find<bool>("timeline", false)) return ranks;
    params.find_array("timeline_cores", ranks);
    if (ranks.empty()) {
        ranks.resize(static_cast<std::size_t>(cores));
        std::iota(ranks.begin(), ranks.end(), 0);
    }
    for (Rank& rank : ranks) {
        require(rank >= 0 && rank < cores,
                "timeline_cores names a core that the node lacks. Count them from 0.");
        rank += first;
    }
    return ranks;
}

bool is_first_with_tasks(const TaskProgram& program, std::int64_t node) {
    const auto first = std::ranges::find(program.tasks, false, &std::vector<TaskSpec>::empty);
    return node == first - program.tasks.begin();
}

}  // namespace

class TaskStation : public Station, public TaskEngine {
  public:
    TaskStation(SST::ComponentId_t id, SST::Params& params)
        : Station(id, params),
          program_(&tasks_in(params)),
          node_(node_in(params, *program_)),
          count_(blueprint().model->layout().ranks),
          first_(node_ * count_),
          recorded_(recorded_ranks(params, first_, count_)),
          cores_(*blueprint().model, first_, count_, recorded_),
          lags_(first_, count_),
          alarm_(
              configureSelfLink("detour.alarm", "1ps",
                                new SST::Event::Handler<TaskStation, &TaskStation::woken>(this))),
          nic_(configureLink("nic", "1ps",
                             new SST::Event::Handler<TaskStation, &TaskStation::arrived>(this))),
          runtime_(*program_, node_, cores_, *this, !recorded_.empty()) {
        require(nic_ != nullptr, "its port nic is open. Link it to a detour.nic.");
        require(std::ranges::none_of(blueprint().companions,
                                     [](const auto& companion) { return companion.has_value(); }),
                "beside tasks an enclave cannot communicate. Give it a source.");
        cores_.keep(&lags_);
        if (is_first_with_tasks(*program_, node_)) lead();
        hold_on(params, true);
    }

    void setup() override {
        begin(true);
        wake_at(runtime_.next_event());
    }

    void finish() override { leave(records()); }

    /// The network does the rest.
    [[nodiscard]] MessageCost cost(Bytes /*size*/) const override {
        return {.overhead = overhead(), .handling = overhead()};
    }

    void send(std::int64_t from, Picoseconds time, const Letter& letter) override {
        auto* message = new Message;
        message->from = from;
        message->to = letter.node;
        message->number = letter.task;
        message->size = letter.size;
        nic_->send(static_cast<SST::SimTime_t>(time - now()), message);
    }

    void end_step(std::int64_t /*step*/, Picoseconds /*time*/) override { mark("iteration"); }

  private:
    void wake_at(Picoseconds time) {
        if (!alarms_.empty() && alarms_.back() <= time) return;
        alarms_.push_back(time);
        Watchdog::notice(1);
        alarm_->send(static_cast<SST::SimTime_t>(time - now()), nullptr);
    }

    /// A letter counts from the next picosecond. By then the runtime has all that came with it,
    /// in whichever order SST hands over the events of one moment.
    void arrived(SST::Event* event) {
        const std::unique_ptr<Message> message(static_cast<Message*>(event));
        runtime_.deliver(message->from, now() + 1, {node_, message->number, message->size});
        wake_at(now() + 1);
    }

    void woken(SST::Event* /*event*/) {
        alarms_.pop_back();
        Watchdog::notice(-1);
        guarded(getName(), [this] {
            if (runtime_.next_event() == now()) runtime_.advance();
            if (runtime_.next_event() != never) {
                wake_at(runtime_.next_event());
            } else if (runtime_.finish_time() > now()) {
                wake_at(runtime_.finish_time());
            } else if (runtime_.done() && accounts_.empty()) {
                settle();
            }
        });
    }

    void settle() {
        add_finish_time();
        for (Rank rank = first_; rank < first_ + count_; ++rank) {
            const Picoseconds stolen = cores_.stolen(rank, now());
            add_stolen_time(stolen);
            Record& account = accounts_.emplace_back() = {{"finish", runtime_.finish_time()},
                                                          {"stolen", stolen},
                                                          {"lag", row_of(lags_.of(rank))}};
            for (std::size_t slot = 0; slot < enclaves().size(); ++slot) {
                if (const auto found = figures(rank, slot)) {
                    account["enclave" + std::to_string(slot)] = {{"waited", 0},
                                                                 {"figures", row_of(*found)}};
                    enclaves()[slot]->report(*found, 0);
                }
            }
        }
        let_go();
    }

    /// None where a replay can give them, and no statistic asks for them.
    std::optional<EnclaveFigures> figures(Rank rank, std::size_t slot) {
        const bool wanted = blueprint().live() || enclaves()[slot]->wants_figures();
        const std::optional<std::size_t> queue = blueprint().queue_of(rank, 0, slot);
        if (!wanted || !queue) return std::nullopt;
        SteppedCore* shared = cores_.stepped(rank);
        const auto apart = shared == nullptr ? blueprint().scheduler_apart(rank, 0) : nullptr;
        SteppedCore& core = shared == nullptr ? *apart : *shared;
        core.advance(now());
        return core.dispatcher().figures(*queue);
    }

    /// One for each core. The first has the node's tasks too.
    std::vector<Record> records() {
        std::vector<Record> all;
        const std::vector<Span> spans = cores_.take_timeline();
        for (Rank rank = first_; rank < first_ + count_; ++rank) {
            Record& record = all.emplace_back(record_of(rank));
            if (accounts_.empty()) {
                record["stalled"] = "the wait for a task's input";
            } else {
                record.update(accounts_[static_cast<std::size_t>(rank - first_)]);
            }
            if (std::ranges::find(recorded_, rank) != recorded_.end())
                record["timeline"] =
                    rows_of(std::ranges::equal_range(spans, rank, {}, &Span::rank));
        }
        const auto& [tasks, work, timeline] = runtime_.tally();
        all.front()["tasks"] = {{"count", tasks}, {"work", work}, {"timeline", timeline}};
        return all;
    }

    const TaskProgram* program_;
    std::int64_t node_;
    Rank count_;
    Rank first_;
    std::vector<Rank> recorded_;
    Cores cores_;
    Lags lags_;
    SST::Link* alarm_;
    SST::Link* nic_;
    TaskRuntime runtime_;
    std::vector<Picoseconds> alarms_;  ///< Those that are set, with the earliest last.
    std::vector<Record> accounts_;     ///< By core. Empty until the node has finished.
};

class TaskNode : public SST::Component {
  public:
    SST_ELI_REGISTER_COMPONENT(TaskNode, "detour", "task_node", DETOUR_ELI_VERSION,
                               "The task runtime of one node, on cores with noise and enclaves.",
                               COMPONENT_CATEGORY_PROCESSOR)
    SST_ELI_DOCUMENT_PARAMS(
        DETOUR_STATION_PARAMETERS,
        {"timeline_cores", "The cores that the timeline has, such as [0, 2]. Without it, all.", ""},
        {"overhead",
         "The communication thread's time to send or to receive a message, with a unit.", "1us"},
        {"tasks",
         "The runtime and one step's graph, such as 'runtime application=2 steps=9; task time=5ms; "
         "task time=1ms; edge from=0 to=1'. Its threads must be as many as ranks_per_node.",
         ""},
        {"tasks_file", "Instead of tasks: a file with that text, as detour export writes it.", ""})
    SST_ELI_DOCUMENT_PORTS({"nic", "To the port core0 of a detour.nic with ranks_per_node=1.", {}})
    SST_ELI_DOCUMENT_SUBCOMPONENT_SLOTS(DETOUR_NODE_SLOTS)
    SST_ELI_DOCUMENT_STATISTICS(DETOUR_STATION_STATISTICS)

    TaskNode(SST::ComponentId_t id, SST::Params& params)
        : Component(id),
          station_(
              guarded(getName(), [&] { return loadComponentExtension<TaskStation>(params); })) {}

    void setup() override { station_->setup(); }
    void finish() override { station_->finish(); }

  private:
    TaskStation* station_;
};

}  // namespace detour::sst
