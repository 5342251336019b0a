"""Judging the fault run: the clients' records against the ledger. A check yields its findings."""

from collections import Counter, defaultdict
from itertools import combinations

from benchmarks.faults_clients import LOOKUP_PRICE

RESUMES_WITHIN = 30
_ROUNDING = 1e-6


def judge(campaign, ledger, rule_requests):
    ids = set(campaign.project.truth["id"])
    own_requests = [request for request in rule_requests if request.items[0]["id"] in ids]
    return [
        *lost_answers(campaign.holds, ledger),
        *shared_tasks(campaign.holds),
        *wrong_charges(campaign.holds, ledger, own_requests),
        *overspending(campaign, ledger),
    ]


def lost_answers(holds, ledger):
    recorded = {(line.task, line.item_id, line.label) for line in ledger}
    for hold in filter(lambda hold: hold.replies, holds):
        if refused := {reply["status"] for reply in hold.replies} - {"accepted", "repeat"}:
            yield f"The answer to {hold.task}, in time, got {refused}."
        elif (hold.task, hold.item, hold.label) not in recorded:
            yield f"The acknowledged answer to {hold.task} is lost."


def shared_tasks(holds):
    by_item = defaultdict(list)
    for hold in holds:
        by_item[hold.item].append(hold)
    for item, own in by_item.items():
        for one, other in combinations(own, 2):
            if max(one.since, other.since) < min(one.until, other.until):
                yield f"{item} was held by {one.annotator} and {other.annotator} at once."


def wrong_charges(holds, ledger, rule_requests):
    answered = Counter(hold.task for hold in holds if hold.replies)
    for task in Counter(line.task for line in ledger if line.task) - answered:
        yield f"{task} was charged more often than it was answered."
    for hold in holds:
        if sum(reply["charged"] for reply in hold.replies) > 1:
            yield f"The replies about {hold.task} each announced a charge."
    # The bank bills each idempotency key once.
    batches = {request.key: request.items for request in rule_requests if request.mode == "ok"}
    billed = Counter(item["id"] for items in batches.values() for item in items)
    charged = Counter(line.item_id for line in ledger if not line.task)
    for item in billed | charged:
        if not billed[item] == charged[item] == 1:
            yield f"The lookup of {item} was billed {billed[item]}, charged {charged[item]} times."


def overspending(campaign, ledger):
    answers = sum(bool(hold.replies) for hold in campaign.holds)
    counted = answers + LOOKUP_PRICE * sum(not line.task for line in ledger)
    if abs(counted - (spent := campaign.statuses[-1]["spent"])) > _ROUNDING:
        yield f"The clients counted {counted:g}, and the status says {spent:g}."
    most = max(counted, *(status["spent"] + status["reserved"] for status in campaign.statuses))
    if most > campaign.budget + _ROUNDING:
        yield f"{most:g} was spent or reserved, of a budget of {campaign.budget:g}."


def resumed_at(campaigns, ended):
    """When every part had been seen at work since a fault ended; None until then.

    That takes a whole new round, which needs all earlier lookups, and then an answer. The first
    round to be counted may have begun before, so it is the second that shows it.
    """
    rounds = 0
    for campaign in campaigns:
        seen = [status for status in campaign.statuses if status["asked_at"] >= ended]
        for status in seen:
            if rounds + status["round"] - seen[0]["round"] >= 2:
                times = (hold.acknowledged_at for one in campaigns for hold in one.holds)
                return min((at for at in times if at and at > status["at"]), default=None)
        rounds += seen[-1]["round"] - seen[0]["round"] if seen else 0
    return None
