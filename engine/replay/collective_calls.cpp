#include "engine/replay/collective_calls.hpp"

namespace detour {
namespace {

/// A family's messages between two ranks are taken in order, so they share a label. It lies above
/// the tickets, which label the other messages.
std::int64_t label_of(std::int32_t family) { return (std::int64_t{1} << 32) + family; }

}  // namespace

CollectiveCalls::CollectiveCalls(const Replay& replay, const Roles& roles, Stage& stage)
    : calls_(replay.trace().calls.data()),
      stage_(&stage),
      prices_(stage.network),
      itineraries_(replay, roles, stage.own, stage.network, prices_),
      members_(stage.count()) {}

[[gnu::flatten]] const Itinerary* CollectiveCalls::call(Player& player, const RoleStep& step,
                                                        std::int64_t& left) {
    Member& self = members_[stage_->place_of(player.rank)];
    const auto family = static_cast<std::int32_t>(calls_[step.amount].communicator);
    if (self.itinerary == nullptr) {
        self.itinerary = &itineraries_.of(player.rank, step);
        self.next = 0;
    } else {
        if (self.missing > 0) return nullptr;
        end_round(player, self, family);
    }
    for (Itinerary& itinerary = *self.itinerary;; self.next = 0) {
        while (self.next < itinerary.moves.size()) {
            left -= send_as_steps * begin_round(player, self, family);
            if (self.missing > 0 || left <= 0) return nullptr;
            end_round(player, self, family);
        }
        if (itinerary.goes_on_in == 0) return std::exchange(self.itinerary, nullptr);
        itineraries_.plan(itinerary, player.rank, step, itinerary.goes_on_in);
    }
}

std::int64_t CollectiveCalls::begin_round(Player& player, Member& self, std::int32_t family) {
    self.posted = self.sent = player.cpu;
    self.arrivals.clear();
    const std::int64_t first = self.next;
    for (bool ends = false; !ends;) {
        const Itinerary::Move& move = self.itinerary->moves[self.next++];
        move.price == nullptr ? post(self, {family, move.peer}) : send(player, self, move, family);
        ends = move.ends_round;
    }
    return self.next - first - std::ssize(self.arrivals);
}

void CollectiveCalls::post(Member& self, Envelope envelope) {
    const std::size_t receive = self.arrivals.size();
    self.arrivals.emplace_back();
    if (const auto arrival = self.matcher.post(envelope, receive))
        return match(self, receive, *arrival);
    ++self.missing;
}

void CollectiveCalls::send(Player& player, Member& self, const Itinerary::Move& move,
                           std::int32_t family) {
    const Price& price = *move.price;
    const Picoseconds time = stage_->send(player, price, move.peer, label_of(family));
    if (price.is_large) ++self.missing;
    if (stage_->own.contains(move.peer))
        return deliver(move.peer, family, {time, &price, player.rank});
    stage_->courier.mail_to(move.peer, Courier::Letter::message,
                            Message{move.peer, static_cast<std::int32_t>(player.rank), family,
                                    price.traffic, time, price.size});
}

void CollectiveCalls::end_round(Player& player, const Member& self, std::int32_t family) {
    for (const auto& [time, price, sender] : self.arrivals)
        stage_->receive(player, time, *price, sender, label_of(family));
    player.cpu = std::max(player.cpu, self.sent);
}

void CollectiveCalls::deliver(Rank receiver, std::int32_t family, Arrival arrival) {
    const std::size_t place = stage_->place_of(receiver);
    Member& member = members_[place];
    ++unmatched_;
    if (const auto receive =
            member.matcher.arrive({family, static_cast<std::int32_t>(arrival.sender)}, arrival)) {
        match(member, *receive, arrival);
        if (--member.missing == 0) stage_->ready.add(place);
    }
}

void CollectiveCalls::match(Member& receiver, std::size_t receive, Arrival arrival) {
    --unmatched_;
    if (const Price& price = *arrival.price; price.is_large) {
        complete({arrival.sender, large::until_posted(arrival.time, receiver.posted, price.cost)});
        arrival.time = large::arrives(arrival.time, receiver.posted, price.cost);
    }
    receiver.arrivals[receive] = arrival;
}

void CollectiveCalls::complete(Receipt receipt) {
    if (!stage_->own.contains(receipt.sender))
        return stage_->courier.mail_to(receipt.sender, Courier::Letter::receipt, receipt);
    const std::size_t place = stage_->place_of(receipt.sender);
    Member& sender = members_[place];
    sender.sent = std::max(sender.sent, receipt.time);
    if (--sender.missing == 0) stage_->ready.add(place);
}

void CollectiveCalls::read(Courier::Letter letter, const Bag& bag, std::size_t& place) {
    if (letter == Courier::Letter::receipt) return complete(take<Receipt>(bag, place));
    const auto [receiver, sender, family, traffic, time, size] = take<Message>(bag, place);
    const bool near = stage_->network.near(sender, receiver);
    deliver(receiver, family, {time, &prices_.of(size, near, traffic), sender});
}

}  // namespace detour
